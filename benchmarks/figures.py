"""The README's pictures, from a fit of EuroSAT (Helber et al. 2019, MIT licence).

python benchmarks/figures.py RUN TASKS/eurosat
"""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import simtrip
from simtrip.report.figures import rendered, sheet

PAGE_WIDTH = 960
EXPLAINED = ("highway", "river", "industrial")


def save_small(image: Image.Image, file: Path, width: int) -> None:
    image = image.convert("RGB")
    image.thumbnail((width, 10 * width), Image.Resampling.LANCZOS)
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(file, optimize=True)


def report_picture(run: Path) -> Image.Image:
    """The top of the report, beside the part from its curves on."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": PAGE_WIDTH, "height": 800})
        page.goto((run / "report.html").resolve().as_uri())
        start, end = (
            round(page.get_by_role("heading", name=name).evaluate("heading => heading.offsetTop")) - 16
            for name in ("Calibration and ROC curves", "Least confident")
        )
        whole = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture = Image.new("RGB", (2 * PAGE_WIDTH + 40, end - start), "white")
    picture.paste(whole.crop((0, 0, PAGE_WIDTH, start)))
    picture.paste(whole.crop((0, start, PAGE_WIDTH, end)), (PAGE_WIDTH + 40, 0))
    return picture


def heat_picture(run: Path, test: Path) -> Image.Image:
    """The first test image of each of three classes."""
    folders = {folder.name.lower(): folder for folder in test.iterdir()}
    explained = simtrip.explain(run, [min(folders[name].iterdir()) for name in EXPLAINED])
    return Image.open(io.BytesIO(rendered(lambda: sheet([one.tiles() for one in explained.each]), "png")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("task", type=Path, help="The folder that holds train/ and test/.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    save_small(report_picture(args.run), args.out / "report.png", 1500)
    save_small(heat_picture(args.run, args.task / "test"), args.out / "heat-map.png", 900)
    simtrip.map(args.task / "train", from_run=args.run, out=args.out / "map.png")
    save_small(Image.open(args.out / "map.png"), args.out / "map.png", 900)


if __name__ == "__main__":
    main()
