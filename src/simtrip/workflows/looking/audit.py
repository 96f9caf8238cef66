"""`audit`: what can make a collection's accuracy false."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from simtrip.analysis import audit as checks
from simtrip.data.collection import Collection, gather
from simtrip.data.origins import ORIGIN, SIMTRIP_ORIGIN
from simtrip.data.preprocessing import Crop
from simtrip.data.sample import Sample
from simtrip.data.tables import format_table, write_table
from simtrip.errors import UserError
from simtrip.files import write_text
from simtrip.report.findings import crop_option, crop_to_use, galleries
from simtrip.report.pages import framed, page
from simtrip.workflows.looking.embed import Embedded, embed_samples
from simtrip.workflows.looking.showing import Rows, group_names, thumbnail

MOST_SHOWN = 36
PAGE = "audit.html"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    collection: Collection
    embedded: Embedded
    findings: checks.Findings
    training: int
    """How many of the readable images train. They come first."""
    page: Path | None = None
    table: Path | None = None

    @property
    def duplicates(self) -> list[list[str]]:
        return [self._paths(family) for family in self.findings.duplicates]

    @property
    def leaks(self) -> list[str]:
        return self._paths(list(self.findings.leaks))

    @property
    def crop(self) -> Crop | None:
        """Removes a mark that gives the class away."""
        return crop_to_use(self.findings, self.embedded.preprocessing.crop)

    def lines(self) -> list[str]:
        tested = len(self.embedded.images.samples) - self.training
        checked = f"Checked {self.training:,} training images" + (f" and {tested:,} test images." if tested else ".")
        labels = " doubtful labels," if self.findings.suspects else ""
        found = self.findings.sentences() or [f"Found no copies, leaks,{labels} odd images or shortcuts."]
        return [checked, *found, *([f"Give fit and pretrain {crop_option(self.crop)}"] if self.crop else [])]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        findings, samples = self.findings, self.embedded.images.samples
        return {
            "images": len(samples),
            "duplicates": self.duplicates,
            "leaks": self.leaks,
            "conflicts": [self._paths(family) for family in findings.conflicts],
            "suspects": [
                {"path": samples[s.row].name, "label": samples[s.row].label}
                | {"suggested": s.suggested, "score": s.score, "flagged": s.flagged}
                for s in findings.suspects
            ],
            "blank": self._paths(findings.blank),
            "outliers": self._paths(findings.outliers),
            "shortcuts": [{"cue": shortcut.cue, "scores": shortcut.scores} for shortcut in findings.shortcuts],
            "crop": self.crop,
            "skipped": self.embedded.images.skipped,
            "notes": self._notes(),
            "page": self.page and str(self.page),
            "table": self.table and str(self.table),
        }

    def save(self, folder: str | Path) -> Audit:
        """Writes the page and the table, and returns this audit with their paths."""
        folder, table = Path(folder).expanduser(), self._table()
        # A table that is there may have been edited since, so it is never replaced by a different one.
        content = format_table(*table).encode("utf-8-sig", errors="replace")
        names = chain(["groups.csv"], (f"groups-{number}.csv" for number in count(2)))
        file = next(f for f in map(folder.joinpath, names) if not f.exists() or f.read_bytes() == content)
        write_table(file, *table)
        write_text(folder / PAGE, self._html())
        return replace(self, page=folder / PAGE, table=file)

    def _table(self) -> Rows:
        images, collection = self.embedded.images, self.collection
        samples = images.samples + collection.unused
        sets = group_names(images, self.findings.units.tolist())
        kept = [name for name in ("site", ORIGIN, SIMTRIP_ORIGIN) if any(name in s.columns for s in samples)]

        def row(sample: Sample, split: str, joined: str | None) -> list[object]:
            # Under its own name a patient is known again in a later test set. `fit` reads IDs from headers itself.
            group = None if sample.group in collection.header_ids else sample.group or joined
            # In a table of paths, a group's label would be taken for each image's own.
            label, group = (None, joined) if collection.by_group else (sample.label, group)
            return [sample.name, label, group, split, *map(sample.columns.get, kept)]

        rows = [row(s, "train" if at < self.training else "test", sets[at]) for at, s in enumerate(images.samples)]
        rows += [row(sample, "val", None) for sample in collection.unused]
        return ["path", "label", "group", "split", *kept], rows

    def _html(self) -> str:
        images = self.embedded.images
        picture = partial(thumbnail, images, self.embedded.preprocessing.crop, side=128)
        troubles = galleries(self.findings, images.samples, self.training, picture, MOST_SHOWN)
        skipped = list(images.skipped.items())
        return page("audit.html", lines=self.lines(), notes=self._notes(), troubles=troubles, skipped=skipped)

    def _notes(self) -> list[str]:
        return self.collection.notes + self.embedded.images.loaded.notes

    def _paths(self, rows: Sequence[int]) -> list[str]:
        return [self.embedded.images.samples[row].name for row in rows]

    def _repr_html_(self) -> str:
        return framed(self._html())

    def __repr__(self) -> str:
        return " ".join(self.lines())


def audit(
    images: Any,
    labels: Any = None,
    *,
    test: Any = None,
    from_run: str | Path | None = None,
    out: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    crop: Crop | None = None,
    device: str = "auto",
) -> Audit:
    """Finds copies, leaks, doubtful labels, odd images and shortcuts. `out` is a folder for the page and the table."""
    if out and Path(out).expanduser().is_file():
        raise UserError(f"{out} is a file. --out names a folder for the page and the table.")
    collection = gather(images, labels, test=test, columns=columns, group_from=group_from)
    embedded = embed_samples(collection.train + collection.test, from_run, device, crop)
    readable = embedded.images
    is_test = readable.loaded.readable >= len(collection.train)
    features = embedded.space.features
    findings = checks.audit(readable.samples, is_test, readable.loaded, features, readable.families, readable.units)
    if collection.by_group:  # A group's label need not show in each image.
        findings = replace(findings, suspects=[])
    result = Audit(collection, embedded, findings, int((~is_test).sum()))
    return result.save(out) if out else result
