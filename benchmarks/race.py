"""How long simtrip pretrains to match the best accuracy that lightly reaches in a given time.

    python benchmarks/race.py TASK [--methods simclr simsiam] [--minutes 15] [--labels labels-10-0.csv]

Both start from the same ImageNet ResNet-18, and get simtrip's linear probe on whole images at 128 px. The clocks count
decoding and training, and stop for scoring. lightly keeps its best score of ten, by the test images.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

import simtrip
from simtrip.classify.labels import Labels
from simtrip.classify.probe import Space
from simtrip.data.finding import as_samples
from simtrip.data.preprocessing import Preprocessing
from simtrip.data.store import clear_cache
from simtrip.networks.encoder import Encoder
from simtrip.training.embedding import embed
from simtrip.training.hardware import find_hardware
from simtrip.training.pretraining import Pretraining
from simtrip.workflows.images import read_images

os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"
RECIPE, HARDWARE, SCORINGS = simtrip.load_recipe("default"), find_hardware("cpu"), 10


def feed_of(images):
    return read_images(as_samples(images), Preprocessing(), RECIPE.images.size, HARDWARE).feed


def accuracy(encoder: Encoder, task: Path, labels: str) -> float:
    table, test = pd.read_csv(task / labels).dropna(subset="label"), sorted((task / "test").glob("*/*"))
    y, classes = pd.factorize(table["label"])
    space = Space(encoder, embed(encoder, feed_of([task / "train" / name for name in table["path"]])))
    probe = space.solve(Labels(y, np.arange(len(y)), len(classes)))
    answers = probe(space.standardise.of(embed(encoder, feed_of(test)))).argmax(1)
    return float(np.mean(classes[answers] == [file.parent.name for file in test]))


def lightly_steps(method: str, encoder: Encoder, images: Path):
    """The networks, views and optimiser of lightly's tutorials, at 128 px. Yields after each step."""
    from lightly import loss, transforms
    from lightly.data import LightlyDataset
    from lightly.models import modules

    transform = transforms.SimCLRTransform(input_size=128, vf_prob=0.5, rr_prob=0.5)
    loader = torch.utils.data.DataLoader(LightlyDataset(str(images), transform), 128, shuffle=True, drop_last=True)
    if method == "simclr":
        project, predict, rate = modules.SimCLRProjectionHead(512, 512, 128), nn.Identity(), 0.06
    else:
        project, predict = modules.SimSiamProjectionHead(512, 512, 512), modules.SimSiamPredictionHead(512, 128, 512)
        rate = 0.025
    model, cosine = nn.Sequential(encoder.body, project, predict), loss.NegativeCosineSimilarity()
    optimiser = torch.optim.SGD(model.parameters(), rate, 0.9, weight_decay=5e-4)
    while True:
        for views, *_ in loader:
            model.train()
            a, b = (project(encoder.body(view)) for view in views)
            if method == "simclr":
                loss.NTXentLoss()(a, b).backward()
            else:
                ((cosine(a.detach(), predict(b)) + cosine(b.detach(), predict(a))) / 2).backward()
            optimiser.step()
            optimiser.zero_grad()
            yield


def best_of_lightly(method: str, arguments: argparse.Namespace) -> tuple[float, float]:
    """Its best accuracy, and the seconds that it took. It gets the same three joined stages as simtrip."""
    encoder, seconds, scores = Encoder(RECIPE.encoder), 0.0, []
    steps = lightly_steps(method, encoder, arguments.task / "train")
    for scoring in range(1, SCORINGS + 1):
        while seconds < 60 * arguments.minutes * scoring / SCORINGS:
            start = time.perf_counter()
            next(steps)
            seconds += time.perf_counter() - start
        scores.append((accuracy(encoder, arguments.task, arguments.labels), seconds))
        print(f"lightly {method}: {scores[-1][0]:.1%} after {seconds:.0f} s", flush=True)
    return max(scores, key=lambda score: score[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--methods", nargs="+", default=["simclr", "simsiam"])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--labels", default="labels-10-0.csv")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    best, theirs = max(best_of_lightly(method, arguments) for method in arguments.methods)
    for steps in (25, 50, 100, 200, 400):
        clear_cache()
        encoder, start = Encoder(RECIPE.encoder), time.perf_counter()
        Pretraining(encoder, simtrip.load_recipe(RECIPE, {"pretrain.steps": steps})).run(
            feed_of(arguments.task / "train")
        )
        seconds, score = time.perf_counter() - start, accuracy(encoder, arguments.task, arguments.labels)
        print(f"simtrip, {steps} steps: {score:.1%} after {seconds:.0f} s, {seconds / theirs:.3f} of lightly's time")
        if score >= best:
            break


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SIMTRIP_CACHE"] = cache
        main()
