"""The contenders of speed.py. Each runs in a process of its own, so that none gains from another's tuning."""

import gc
import os
import time
from itertools import islice
from pathlib import Path

import timm
import torch
from PIL import Image
from torch import nn

os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WARM_UP = 2 if DEVICE == "cpu" else 16


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def steps_a_second(step, batches, steps: int) -> float:
    for batch in islice(batches, WARM_UP):
        step(batch)
    start = now()
    for batch in islice(batches, steps):
        step(batch)
    return steps / (now() - start)


def recipe_for(name: str, size: int, batch: int, steps: int):
    import simtrip

    sizes = dict.fromkeys(("images.size", "encoder.size", "views.size"), size)
    length = {"pretrain.batch": batch, "pretrain.steps": WARM_UP + steps + 1, "pretrain.epochs": 0}
    return simtrip.load_recipe(name, sizes | length | {"encoder.weights": "random"})


def simtrip_training(images: Path, name: str, size: int, batch: int, steps: int, bare: bool = False) -> float:
    """The product's own loop on cached pixels; or, `bare`, the same network on a tensor already in memory."""
    from simtrip.data.finding import as_samples
    from simtrip.data.preprocessing import Preprocessing
    from simtrip.networks.encoder import Encoder
    from simtrip.training.hardware import find_hardware
    from simtrip.training.loop import build_optimiser
    from simtrip.training.pretraining import Pretraining
    from simtrip.training.replay import Replayed
    from simtrip.workflows.images import read_images

    torch.backends.cudnn.benchmark = bare
    recipe, hardware = recipe_for(name, size, batch, steps), find_hardware()
    task = Pretraining(Encoder(recipe.encoder), recipe).to(hardware.device).train()
    if bare:
        optimiser = build_optimiser(task, recipe.pretrain)
        views = torch.rand(recipe.views.count * batch, size, size, 3, device=hardware.device).permute(0, 3, 1, 2)

        def gradients():
            optimiser.zero_grad()
            with hardware.autocast():
                features = task.encoder.body.forward_features(views).mean((2, 3))
                loss = task.method(features.chunk(recipe.views.count))[0]
            loss.backward()

        work = Replayed(gradients) if DEVICE == "cuda" else gradients

        def step(_):
            work()
            optimiser.step()

        return steps_a_second(step, iter(range(WARM_UP + steps)), steps)
    feed, times = read_images(as_samples(images), Preprocessing(), size, hardware).feed, []
    make_views = feed.views

    def timed_views(*arguments):
        times.append(now() if len(times) in (WARM_UP, WARM_UP + steps) else 0)
        return make_views(*arguments)

    feed.views = timed_views
    task.run(feed)
    return steps / (times[-1] - times[WARM_UP])


def lightly_training(images: Path, name: str, size: int, batch: int, steps: int, tuned: bool, workers: int) -> float:
    """lightly's SimSiam tutorial, with the recipe's widths and views; `tuned` adds bfloat16 and channels-last."""
    from lightly.data import LightlyDataset
    from lightly.loss import NegativeCosineSimilarity
    from lightly.models.modules import SimSiamPredictionHead, SimSiamProjectionHead
    from lightly.transforms import SimCLRViewTransform
    from lightly.transforms.multi_view_transform import MultiViewTransform

    torch.backends.cudnn.benchmark = tuned
    recipe = recipe_for(name, size, batch, steps)
    views, width = recipe.views, recipe.pretrain.projection[-1]
    view = SimCLRViewTransform(
        input_size=size,
        hf_prob=0.5,
        vf_prob=0.5,
        rr_prob=views.turn,
        min_scale=views.area[0],
        cj_prob=views.jitter,
        cj_bright=views.brightness,
        cj_contrast=views.contrast,
        cj_hue=views.hue,
        cj_sat=views.saturation,
        gaussian_blur=views.blur,
    )
    dataset = LightlyDataset(str(images), transform=MultiViewTransform([view] * views.count))
    sampler = torch.utils.data.RandomSampler(dataset, num_samples=batch * (WARM_UP + steps + 2 * workers))
    context = {"multiprocessing_context": "fork"} if workers else {}
    loader = torch.utils.data.DataLoader(
        dataset, batch, sampler=sampler, num_workers=workers, pin_memory=tuned and DEVICE == "cuda", **context
    )
    backbone = timm.create_model(recipe.encoder.name, num_classes=0)
    project = SimSiamProjectionHead(backbone.num_features, width, width)
    predict = SimSiamPredictionHead(width, recipe.pretrain.prediction, width)
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = nn.Sequential(backbone, project, predict).to(DEVICE, memory_format=layout)
    optimiser, cosine = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-4), NegativeCosineSimilarity()
    reduced = tuned and (DEVICE == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported())

    def step(loaded):
        with torch.autocast(DEVICE, torch.bfloat16, enabled=reduced):
            z = [project(backbone(x.to(DEVICE, memory_format=layout, non_blocking=True))) for x in loaded[0]]
            p = [predict(each) for each in z]
            terms = [cosine(z[j].detach(), p[i]) for i in range(len(z)) for j in range(len(z)) if i != j]
        (sum(terms) / len(terms)).backward()
        optimiser.step()
        optimiser.zero_grad()

    return steps_a_second(step, iter(loader), steps)


def timm_inference(images: Path, name: str, size: int) -> float:
    """The loop in timm's quick start, one image at a time. Images a second."""
    model = timm.create_model(name).eval().to(DEVICE)
    transform, files = timm.data.create_transform(size, crop_pct=1), sorted(images.iterdir())
    start = now()
    with torch.no_grad():
        for file in files:
            model(transform(Image.open(file).convert("RGB"))[None].to(DEVICE)).softmax(1).cpu()
    return len(files) / (now() - start)


def simtrip_inference(images: Path, run: Path, command: str) -> float:
    """With an empty cache, and with `embed` the loading of the encoder too. Images a second."""
    import simtrip
    from simtrip.data.store import clear_cache

    clear_cache()
    model = simtrip.load(run)
    start = now()
    model.predict(images) if command == "predict" else simtrip.embed(images, from_run=run)
    return len(list(images.iterdir())) / (now() - start)


def released(contender) -> float:
    """Runs it, then frees the GPU's memory for the other process."""
    speed = contender()
    gc.collect()
    torch.cuda.empty_cache()
    return speed
