"""The groups of images that a model is to answer for."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simtrip.data.collection import gather
from simtrip.data.layout import SPLITS, UNLABELLED
from simtrip.data.sample import Sample
from simtrip.data.spelling import fold
from simtrip.errors import UserError, some


def grouped_samples(images: Any, table: Any, classes: Sequence[str], **options: Any) -> list[Sample]:
    """Every image, whatever its split. Failing other groups, subfolders that are no classes serve, or a lone ID."""
    found, known = gather(images, table, **options), set(map(fold, classes))
    if found.unit is None:
        if table is None and found.classes and known.isdisjoint(map(fold, found.classes)):
            options["group_from"] = options.get("group_from") or "folder"
        found = gather(images, table, is_real=lambda group: True, **options)
    samples = found.train + found.test + found.unused
    if found.unit == "folder":
        _check_folders(samples, {*known, *SPLITS, *UNLABELLED})
    return samples


def _check_folders(samples: Sequence[Sample], may_share_a_patient: set[str]) -> None:
    """In `patient/antrum/image`, every patient's antrum would be one group."""
    above = defaultdict[str, set[str]](set)
    for sample in samples:
        if sample.group and isinstance(sample.source, Path):
            own = [folder for folder in sample.source.absolute().parents if fold(folder.name) == fold(sample.group)]
            above[sample.group] |= {f.parent.name for f in own[:1] if fold(f.parent.name) not in may_share_a_patient}
    for group, folders in above.items():
        if len(folders) > 1:
            raise UserError(
                f"There is a folder {group} in each of {some(sorted(folders))}, so the groups are not clear. "
                "Give --groups a table with path and group."
            )
