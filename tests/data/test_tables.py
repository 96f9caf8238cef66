import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simtrip.data.tables import format_table, read_table, write_table
from simtrip.errors import UserError

ROWS = [["é.png", "bénin"], ["007", "NA"], ["b.png", "None"]]
TEXT = "path,label\né.png,bénin\n007,NA\nb.png,None\n"
cells = st.text("ab ,;\t\n\"'=+-@1é细", max_size=6) | st.text(st.characters(exclude_categories=["C"]), max_size=6)


def read(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "t.csv", **options)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@given(rows=st.lists(st.lists(cells, min_size=2, max_size=2), max_size=4))
def test_a_written_table_reads_back_unchanged(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"table{suffix}"
    rows = [[f"{number}.png", *row] for number, row in enumerate(rows)]
    write_table(path, ["path", "label", "=note"], rows)
    table = read_table(path)
    assert (table.header, [row.cells for row in table.rows]) == (["path", "label", "=note"], rows)


def test_no_cell_is_a_formula_and_numbers_stay_numbers(tmp_path):
    row = ["=1+1", " @x", "-2+3", "a\rb", -1.5, np.float32(1 / 3), None, np.True_, float("nan")]
    written = list(csv.reader(io.StringIO(format_table(["+h"], [row]), newline="")))
    assert written == [["'+h"], ["'=1+1", "' @x", "'-2+3", "a\rb", "-1.5", "0.333333", "", "true", ""]]
    write_table(tmp_path / "t.xlsx", ["=h", "n"], [["=1+1", -1.5]])
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [cell.data_type for row in sheet for cell in row] == ["s", "s", "s", "n"]


def test_a_file_has_a_byte_order_mark_and_standard_output_has_none(tmp_path):
    write_table(tmp_path / "t.csv", ["path", "label"], ROWS)
    assert format_table(["path", "label"], ROWS) == TEXT
    assert (tmp_path / "t.csv").read_bytes() == TEXT.encode("utf-8-sig")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_tables_are_read_as_spreadsheets_save_them(tmp_path, encoding, delimiter):
    text = f"Diagnosis\nWard 3, 2024; final\n\n{TEXT.replace(',', delimiter)}{delimiter}\n".replace("\n", "\r\n")
    table = read(tmp_path, text.encode(encoding))
    assert table.header == ["path", "label"]
    assert table.rows == list(zip([5, 6, 7], ROWS, strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@given(label=st.text("aZ09_éèüÖñßç°µ–", min_size=1, max_size=8))
def test_accents_survive_in_a_table_of_one_row(tmp_path_factory, encoding, label):
    content = f"path,label\n0aF3_9.png,{label}\n".encode(encoding)
    if encoding == "utf-8" or "\ufffd" in content.decode(errors="replace"):
        assert read(tmp_path_factory.getbasetemp(), content).rows[0].cells[1] == label


def test_utf8_that_looks_like_noise_is_still_utf8(tmp_path):
    assert read(tmp_path, "path,label\n5c2751d213.png,x0é–é\n").rows[0].cells[1] == "x0é–é"


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in [["File Name", "Patient ID"], [101.0, 7], [12345678, None]]:
        sheet.append(row)
    sheet["B2"].number_format = "000"
    sheet.merge_cells("B2:B3")
    book.save(tmp_path / "t.xlsx")
    assert [row.cells for row in read_table(tmp_path / "t.xlsx").rows] == [
        ["101", "007"],
        ["12345678", "007"],
    ]


def test_columns_are_found_by_common_names_or_as_named(tmp_path):
    table = read(tmp_path, "lesion_id,Image_ID,Befund,PATIENT ID\n", columns={"label": "befund"})
    assert [table.column(role) for role in ["path", "label", "group", "site"]] == [1, 2, 3, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "is empty"),
        ("path,label\na.png,benign, atypical\n", "line 2"),
        ('path,label\na.png,"x\nb.png,y\n', "line 2"),
        ("path,class,diagnosis\n", "could each be the label"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(64), "Save it as"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content).column("label")
