"""Run under torchrun by test_ranks.py: saves each rank's gradients, then runs a whole fit."""

import sys
from pathlib import Path
from unittest.mock import patch

import torch
from torch.nn.parallel import DistributedDataParallel
from toys import QUICK

import simtrip
from simtrip.networks.encoder import starting_encoder
from simtrip.training.pretraining import Pretraining


def gradient(recipe_name, images, wrap=lambda task: task):
    recipe = simtrip.load_recipe(recipe_name, QUICK)
    task = Pretraining(starting_encoder(recipe.encoder, 3, 0), recipe).eval()
    views = 255 * torch.rand(3, 8, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    wrapped = wrap(task)
    wrapped(views[:, images].flatten(0, 1))[0].backward()
    return torch.cat([weight.grad.flatten() for weight in task.parameters() if weight.requires_grad])


if __name__ == "__main__":
    images, out = map(Path, sys.argv[1:])
    run = Pretraining.run

    def check_then_run(task, feed, checkpoint):
        rank = torch.distributed.get_rank()
        for name in ("default", "simtrip"):
            gradient(name, slice(rank, None, 2), DistributedDataParallel).numpy().tofile(out / f"{name}-{rank}")
        views = feed.views

        def noted_views(rows, *arguments):
            rows.tofile(out / f"rows-{rank}")
            return views(rows, *arguments)

        with patch.object(feed, "views", noted_views):
            return run(task, feed, checkpoint)

    Pretraining.run = check_then_run
    simtrip.fit(images, out=out / "run", settings=QUICK, device="cpu")
