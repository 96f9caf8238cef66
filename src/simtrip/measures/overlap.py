"""Whether two images show the same scene after a shift, with any turn, flip, zoom or shear."""

from typing import NamedTuple

import cv2
import numpy as np

from simtrip.measures.rings import FAINT, small_grey

SIZE = 128
CORNERS, MATCHES, LEAST_AGREEING = 200, 40, 14
"""The corners found in an image, the best matches kept, and how many of those one warp must explain."""
LEAST_SHIFT = 3
"""In pixels. Captions, masks and apertures line up where the centre stays put, whatever lies behind them."""
LEAST_OVERLAP, LEAST_AGREEMENT = 0.55, 0.5


class Scene(NamedTuple):
    grey: np.ndarray
    points: np.ndarray
    descriptions: np.ndarray | None

    @classmethod
    def of(cls, image: np.ndarray) -> Scene:
        grey = small_grey(image, SIZE).astype(np.uint8)
        finder = cv2.ORB.create(
            CORNERS, nlevels=3, edgeThreshold=16, scoreType=cv2.ORB_FAST_SCORE, patchSize=21, fastThreshold=5
        )
        corners, descriptions = finder.detectAndCompute(grey, None)
        return cls(grey, np.array([corner.pt for corner in corners], np.float32), descriptions)


def same_scene(a: Scene, b: Scene) -> bool:
    """Matched corners propose a warp, and the fine detail of the whole overlap must bear it out."""
    warp = _warp(a, b)
    centre = np.full(2, (SIZE - 1) / 2)
    if warp is None or np.linalg.norm(warp @ [*centre, 1] - centre) < LEAST_SHIFT:
        return False
    moved = cv2.warpAffine(a.grey, warp, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)
    shared = cv2.warpAffine(np.ones_like(a.grey), warp, (SIZE, SIZE)) > 0
    if shared.mean() / max(1, abs(np.linalg.det(warp[:, :2]))) < LEAST_OVERLAP:
        return False
    # A median, so that one like object on a plain ground is not enough.
    return bool(np.median(_around(_detail(moved) * _detail(b.grey))[shared]) > LEAST_AGREEMENT)


def _warp(a: Scene, b: Scene) -> np.ndarray | None:
    if a.descriptions is None or b.descriptions is None:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(a.descriptions, b.descriptions)
    best = sorted(matches, key=lambda match: match.distance)[:MATCHES]
    if len(best) < LEAST_AGREEING:
        return None
    here, there = a.points[[match.queryIdx for match in best]], b.points[[match.trainIdx for match in best]]
    warp, agreeing = cv2.estimateAffine2D(here, there, ransacReprojThreshold=2.5, maxIters=150)
    return warp if warp is not None and agreeing.sum() >= LEAST_AGREEING else None


def _detail(grey: np.ndarray) -> np.ndarray:
    """Fine detail at even contrast."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 2)
    return detail / np.sqrt(_around(detail**2) + FAINT**2)


def _around(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (11, 11))
