"""A folder with no labels, as someone who is about to label has it."""

from PIL import Image
from toys import blobs


def write_loose(folder, each, seed=3):
    folder.mkdir(parents=True, exist_ok=True)
    for number, (image, colour) in enumerate(zip(*blobs(each, seed), strict=True)):
        Image.fromarray(image).save(folder / f"{colour}-{number:02}.png")
    return folder


def colour_of(labelling, image):
    """The true class of the image with this ID."""
    return labelling.samples[labelling.row(image)].name.partition("-")[0]
