import io

import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from simtrip.data.decode import Unreadable, decode, patient_id
from simtrip.data.preprocessing import Preprocessing

RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)
read = Preprocessing().read


def dataset(pixels=RAMP, photometric="MONOCHROME2", **header):
    made = Dataset()
    made.set_pixel_data(pixels, photometric, 12)
    made.update({"SOPClassUID": uid.CTImageStorage, **header})
    return made


def saved(made):
    file = io.BytesIO()
    made.save_as(file, enforce_file_format=True)
    return file.getvalue()


def item(**elements):
    made = Dataset()
    made.update(elements)
    return [made]


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_rescale_and_window_agree_with_pydicom(function):
    made = dataset(RescaleSlope=2, RescaleIntercept=-1024, WindowCenter=[900, 5], WindowWidth=[400, 9])
    made.VOILUTFunction = function
    expected = apply_voi_lut(apply_modality_lut(RAMP, made), made)
    expected = (expected - expected.min()) / np.ptp(expected) * 255
    np.testing.assert_allclose(read(saved(made))[..., 0], expected, atol=0.51)


def test_values_outside_the_window_survive_a_deep_read():
    deep = Preprocessing().read_deep(saved(dataset(WindowCenter=900, WindowWidth=400)))
    assert deep.min() < 0 < 1 < deep.max()
    assert len(np.unique(deep)) == RAMP.size


def test_a_lookup_table_is_applied():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 8])
    table.add_new("LUTData", "US", (np.arange(4096) % 256).tolist())
    np.testing.assert_array_equal(read(saved(dataset(VOILUTSequence=[table])))[..., 0], RAMP % 256)


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2000, "WindowWidth": 3000}])
def test_monochrome1_is_the_negative(window):
    plain, inverse = (read(saved(dataset(RAMP, kind, **window))) for kind in ("MONOCHROME2", "MONOCHROME1"))
    np.testing.assert_allclose(inverse, 255 - plain, atol=1)


def test_the_middle_frame_is_shown_through_its_own_window():
    groups = [item(FrameVOILUTSequence=item(WindowCenter=c, WindowWidth=500))[0] for c in (1, 2000, 4000)]
    clip = saved(dataset(np.stack([RAMP * 0, RAMP, RAMP * 0]), PerFrameFunctionalGroupsSequence=groups))
    assert decode(clip).frames == 3
    np.testing.assert_array_equal(read(clip), read(saved(dataset(WindowCenter=2000, WindowWidth=500))))


def test_padding_stays_out_of_scaling():
    padded = np.where(RAMP < 2048, 0, 3000 + RAMP % 50).astype(np.uint16)
    made = dataset(padded)
    made.add_new("PixelPaddingValue", "US", 0)
    assert np.ptp(read(saved(made))[32:]) == 255


def test_the_patient_comes_from_the_header(tmp_path):
    (tmp_path / "1.2.3").write_bytes(saved(dataset(PatientID=" 007 ")))
    (tmp_path / "blank.dcm").write_bytes(saved(dataset(PatientID="")))
    (tmp_path / "broken.dcm").write_bytes(b"not DICOM")
    names = ("1.2.3", "blank.dcm", "broken.dcm", "absent.jpg")
    assert [patient_id(tmp_path / name) for name in names] == ["007", None, None, None]


def test_an_encoding_with_no_decoder_is_named(monkeypatch):
    made = dataset()
    made.PixelData = encapsulate([b"junk"])
    made.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    with pytest.raises(Unreadable, match="MPEG2"):
        decode(saved(made))
    made.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    monkeypatch.setattr("simtrip.data.dicom.find_spec", lambda name: None)
    with pytest.raises(Unreadable, match=r"JPEG Lossless.*pip install 'simtrip\[dicom\]'"):
        decode(saved(made))
