"""DICOM, through the standard's display pipeline: modality transform, window, polarity."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, get_decoder, pixel_array

from simtrip.data.picture import Picture, Unreadable, check_size, middle, without_no_data

PLUGINS = ("pylibjpeg", "libjpeg", "openjpeg")


def read_patient_id(path: Path) -> str | None:
    try:
        header = dcmread(path, stop_before_pixels=True, specific_tags=["PatientID"], force=True)
        return str(header.get("PatientID") or "").strip() or None
    except Exception:  # A damaged file is reported when it is decoded.
        return None


def read_dicom(file: BinaryIO) -> Picture:
    header = dcmread(file, stop_before_pixels=True, force=True)
    if not header.get("Rows"):
        raise Unreadable("it is a DICOM file with no pixels, such as a plan or a report")
    check_size(header.Columns, header.Rows)
    frames = int(header.get("NumberOfFrames") or 1)
    pixels, windowed = _stored_values(file, header, middle(frames)), False
    if header.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)[..., :3]
        pixels = (pixels >> (8 if pixels.max() > 255 else 0)).astype(np.uint8)
    elif pixels.ndim == 2:
        pixels, windowed = _grey_values(pixels, header, middle(frames))
    return Picture(np.atleast_3d(pixels), (header.Columns, header.Rows), "DICOM", frames, windowed)


def _stored_values(file: BinaryIO, header: Dataset, frame: int) -> np.ndarray:
    """One frame, with YBR turned into RGB."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    file.seek(0)
    if syntax in (None, uid.DeflatedExplicitVRLittleEndian):  # These cannot be read a frame at a time.
        whole = dcmread(file, force=True)
        whole.file_meta.TransferSyntaxUID = syntax or uid.ImplicitVRLittleEndian
        return pixel_array(whole, index=frame)
    try:
        get_decoder(syntax)
    except NotImplementedError:
        raise Unreadable(f"no decoder reads its encoding, {syntax.name}: export it uncompressed") from None
    try:
        return pixel_array(file, index=frame)
    except RuntimeError as error:
        if all(map(find_spec, PLUGINS)):
            raise Unreadable(f"it is damaged, or no decoder reads its encoding, {syntax.name}") from error
        raise Unreadable(f"its encoding, {syntax.name}, needs a decoder: pip install 'simtrip[dicom]'") from error


def _grey_values(stored: np.ndarray, header: Dataset, frame: int) -> tuple[np.ndarray, bool]:
    """The values to show, and whether the file's window has put them on a scale of 0 to 1."""
    bits = header.get("BitsStored") or 0
    inverse = header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    values = apply_modality_lut(stored, _settings(header, frame, "PixelValueTransformationSequence"))
    shown = _through_window(values, _settings(header, frame, "FrameVOILUTSequence"))
    # A window that shows nothing at all was left over from another image.
    if shown is not None and not np.ptp(shown.clip(0, 1)) and np.ptp(values):
        shown = None
    if shown is None and stored.dtype == np.uint8 and np.array_equal(values, stored):
        grey = (stored * (255 / (2**bits - 1))).round().astype(np.uint8)
        return (255 - grey if inverse else grey), False
    grey, white = (values.astype(np.float32), 2**bits - 1) if shown is None else (shown, 1)
    grey = white - grey if inverse else grey
    if isinstance(padding := header.get("PixelPaddingValue"), int):
        low, high = sorted((padding, header.get("PixelPaddingRangeLimit", padding)))
        grey = np.where((stored >= low) & (stored <= high), np.float32("nan"), grey)
    return without_no_data(grey), shown is not None


def _settings(header: Dataset, frame: int, name: str) -> Dataset:
    """Where the settings are: enhanced files keep them in a group for the frame, or one for all frames."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for group in (*own, *header.get("SharedFunctionalGroupsSequence", [])):
        if group.get(name):
            return group.get(name)[0]
    return header


def _through_window(values: np.ndarray, settings: Dataset) -> np.ndarray | None:
    """The first lookup table or window (PS3.3 C.11.2), left unclipped."""
    if tables := settings.get("VOILUTSequence"):
        looked_up = apply_voi(np.rint(values).astype(np.int64), settings)
        return looked_up.astype(np.float32) / (2 ** tables[0].LUTDescriptor[2] - 1)
    centre, width = (_first(settings.get(name)) for name in ("WindowCenter", "WindowWidth"))
    if centre is None or width is None or width <= 0:
        return None
    function = settings.get("VOILUTFunction")
    offset = values.astype(np.float32) - centre
    if function == "SIGMOID":
        return 0.5 + np.tanh(2 * offset / width) / 2
    if function == "LINEAR_EXACT" or width <= 1:
        return offset / width + 0.5
    return (offset + 0.5) / (width - 1) + 0.5


def _first(value: Any) -> float | None:
    value = value[0] if isinstance(value, MultiValue) else value
    return None if value in (None, "") else float(value)
