"""Small synthetic collections, and settings under which a fit takes a second or two and needs no download."""

import cv2
import numpy as np
from PIL import Image

COLOURS = {"blue": (60, 90, 220), "green": (60, 200, 90), "red": (220, 70, 60)}

QUICK = {
    "images.size": 32,
    "encoder.name": "test_resnet",
    "encoder.weights": "random",
    "encoder.size": 32,
    "views.size": 32,
    "pretrain.steps": 6,
    "pretrain.batch": 16,
    "pretrain.projection": [32, 16],
    "classifier.steps": 10,
    "classifier.batch": 16,
    "classifier.folds": 2,
    "probe.folds": 4,
}


def blob(colour, rng, size=48):
    """A coloured disc on a texture of its own, so that no two images are copies."""
    image = cv2.GaussianBlur(rng.integers(0, 256, (size, size, 3), np.uint8), (0, 0), 1)
    centre = rng.integers(size // 3, 2 * size // 3, 2)
    disc = cv2.circle(image.copy(), centre.tolist(), size // 3, colour, -1)
    return cv2.addWeighted(image, 0.5, disc, 0.5, 0)


def blobs(each, seed=0, colours=COLOURS, size=48):
    """`each` images of every colour, and their labels."""
    rng = np.random.default_rng(seed)
    labels = list(colours) * each
    return [blob(colours[label], rng, size) for label in labels], labels


def write_classes(folder, each, seed=0, unlabelled=0, colours=COLOURS):
    """One subfolder a class, with `unlabelled` more of each in `unlabelled/`."""
    images, labels = blobs(each + unlabelled, seed, colours)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        subfolder = folder / (label if number < each * len(colours) else "unlabelled")
        subfolder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(subfolder / f"{seed}-{number:03}.png")
    return folder


def flags(settings=QUICK):
    """Settings as command-line arguments."""
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
