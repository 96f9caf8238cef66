"""Which images to label next."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from simtrip.classify.propagation import Graph

SAMPLE = 3000
"""The collection is stood for by this many images, so that the work does not grow with its square."""
SAME_GROUP = 0.5
"""What an image is worth for each label that its group already has, against one from a new group."""
HOPS, SHARPNESS = 2, 5
"""Features are first averaged over their neighbours, along which labels will spread; that allows a narrow kernel."""


class Selector:
    """Greedy coverage (MaxHerding; Bae et al. 2024): a pick brings the most images close to a label."""

    def __init__(self, features: np.ndarray, families: np.ndarray, units: np.ndarray, seed: int = 0) -> None:
        """`features` have unit length. Copies share a number in `families`, and groups one in `units`."""
        if len(features) > 1:
            links = Graph(features).links
            for _ in range(HOPS):
                features = links @ features
        self.features = functional.normalize(torch.from_numpy(features).float(), dim=1)
        self.families, self.units = families, units
        self.distinct = np.random.default_rng(seed).permutation(np.unique(families, return_index=True)[1])
        self.sample = self.distinct[:SAMPLE]
        self.likeness = self._likeness(self.sample)

    def picks(
        self, labelled: np.ndarray, probabilities: np.ndarray | None = None, skipped: np.ndarray | None = None
    ) -> Iterator[int]:
        """Rows, the most useful first. With a classifier's `probabilities`, doubtful images matter more."""
        covered = self._likeness(labelled).amax(0) if len(labelled) else torch.zeros(len(self.sample))
        need = torch.ones(len(self.sample))
        if probabilities is not None:
            need = 1.1 - torch.from_numpy(probabilities[self.sample]).float().topk(2).values.diff().abs()[:, 0]
        taken = set(self.families[labelled]) | set(self.families[skipped] if skipped is not None else ())
        crowd = np.bincount(self.units[labelled], minlength=self.units.max() + 1)
        gains = ((self.likeness - covered).clamp_(min=0) @ need).numpy()
        gains[[family in taken for family in self.families[self.sample]]] = -1
        while gains.max() >= 0:
            # Gains only fall, so only the leader's needs working out again.
            behind = crowd[self.units[self.sample]] - crowd[self.units[self.sample[gains >= 0]]].min()
            best = int(np.where(gains >= 0, gains * SAME_GROUP ** behind.clip(0, 50), -1).argmax())
            gain = float((self.likeness[best] - covered).clamp_(min=0) @ need)
            if gain < 0.999 * gains[best]:
                gains[best] = gain
                continue
            covered, gains[best] = covered.maximum(self.likeness[best]), -1
            crowd[self.units[self.sample[best]]] += 1
            yield int(self.sample[best])
        yield from (int(row) for row in self.distinct[SAMPLE:] if self.families[row] not in taken)

    def _likeness(self, rows: np.ndarray) -> torch.Tensor:
        """`[rows, sample]`: a Gaussian kernel of the distance."""
        asked, sample = (self.features[torch.as_tensor(part)] for part in (rows, self.sample))
        return (asked @ sample.T).sub_(1).mul_(SHARPNESS).exp_()
