"""A paragraph for a paper's methods, which says what this run did and nothing else."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from simtrip.classify.committee import FROZEN, TOGETHER, frozen_voters
from simtrip.recipes.loading import flatten
from simtrip.recipes.settings import Recipe, TrainingSettings, ViewSettings
from simtrip.report.summary import Figures, unit_sentence

LOSSES = {
    "simclr": "the contrastive loss of SimCLR",
    "simsiam": "the negative cosine loss of SimSiam",
    "simtrip": "the TriLoss of SimTrip",
}
LAYERS = {
    "all": "the whole encoder",
    "late": "the encoder's later stages",
    "last-convolutions": "the encoder's last three convolutions",
    "none": "no layer of the encoder",
}
GRAD_CAM = "Grad-CAM: Selvaraju et al., Visual explanations from deep networks via gradient-based localization, 2017."
TSNE = "t-SNE: van der Maaten and Hinton, Visualizing data using t-SNE, 2008."


def methods_paragraph(recipe: Recipe, pretrained_by: Recipe, metrics: Figures, inherited: bool) -> str:
    """`pretrained_by` can differ from `recipe` where the encoder is `inherited` from another run."""
    data, start = metrics["data"], {"pretrained": "its published weights", "random": "random weights"}
    crop = ", ".join(f"{edge:g}" for edge in recipe.images.crop)
    cropped = "" if recipe.images.crop == (0, 0, 1, 1) else f"cropped (left, top, right and bottom at {crop}) and "
    sentences = [
        f"The {data['images']:,} training images were {cropped}resized to {recipe.images.size} pixels square.",
        f"The encoder was {recipe.encoder.name} at {recipe.encoder.size} pixels, starting from "
        f"{start.get(recipe.encoder.weights, 'weights in a local file')}.",
    ]
    if recipe.encoder.power > 1:
        sentences.append(f"Its features were pooled by a power mean with exponent {recipe.encoder.power:g}.")
    if steps := metrics["pretraining"]["steps"]:
        settings, views = pretrained_by.pretrain, pretrained_by.views
        sentences.append(
            f"It was pretrained without labels for {steps:,} steps under "
            f"{LOSSES.get(settings.method, settings.method)}, on {views.count} views of {views.size} pixels an image "
            f"({_views(views, metrics['pretraining'])}), {_optimised(settings)}."
        )
    if inherited:
        sentences.append("The encoder was taken over from an earlier run, whose images may have been others.")
    if "classes" in metrics:
        sentences += [*_classifier(recipe, metrics), *_evaluation(metrics)]
    sentences.append(
        f"We used simtrip {metrics['version']} with Python {platform.python_version()}, PyTorch {version('torch')}, "
        f"timm {version('timm')} and scikit-learn {version('scikit-learn')}; "
        f"the seed was {recipe.seed}, and the hardware {metrics['hardware']}."
    )
    return " ".join(sentences)


def citations(recipe: Recipe, pretrained_by: Recipe, heat_maps: bool) -> list[str]:
    return list(dict.fromkeys(filter(None, [pretrained_by.citation, recipe.citation, TSNE, heat_maps * GRAD_CAM])))


def shown_settings(recipe: Recipe) -> dict[str, Any]:
    """A weights file's path is left out: it is of no use to a reader, and may name a person."""
    settings = flatten(recipe.model_dump(mode="json", exclude={"plans", "description", "citation"}))
    return settings | (
        {} if recipe.encoder.weights in ("pretrained", "random") else {"encoder.weights": "a local file"}
    )


def _views(views: ViewSettings, found: Figures) -> str:
    rotation = min(views.rotation, found["rotation"]) if views.detect_up else views.rotation
    mirrored = views.horizontal_flip and (found["mirrored"] or not views.detect_up)
    changes = {
        f"crops of {views.area[0]:.0%} to {views.area[1]:.0%} of the area": views.area != (1, 1),
        f"each the best of {views.aim} places for the collection's rare colours": views.aim > 1,
        "shifts": views.shift,
        f"rotations of up to {rotation:g} degrees": rotation,
        "quarter turns": views.turn,
        "flips": mirrored or views.vertical_flip,
        "colour jitter": views.jitter,
        "greyscale": views.grey,
        "blur": views.blur,
        "CLAHE": views.clahe,
        "gamma": views.gamma,
    }
    return ", ".join(name for name, used in changes.items() if used and views.augment) or "unchanged"


def _optimised(settings: TrainingSettings) -> str:
    optimiser = {"sgd": "SGD", "adamw": "AdamW"}[settings.optimiser]
    return (
        f"training {LAYERS[settings.trains]} with {optimiser} (rate {settings.rate:g}, {settings.schedule} schedule, "
        f"weight decay {settings.weight_decay:g}, batches of up to {settings.batch})"
    )


def _classifier(recipe: Recipe, metrics: Figures) -> Iterator[str]:
    labelled, blend = metrics["data"]["labelled"], {name: share for name, share in metrics["blend"].items() if share}
    source = ", each by its group's label" if metrics["data"]["labels_by_group"] else ""
    yield f"{sum(labelled.values()):,} images were labelled with {len(labelled)} classes{source}."
    parts, encoders = [], {"pretrained": "that encoder", FROZEN: "the frozen starting encoder"}
    joined = [encoders.get(name, name) for name in ["pretrained", *frozen_voters(recipe)]]
    encoders[TOGETHER] = f"{' and '.join(joined)}, side by side"
    for name, share in blend.items():
        encoder, _, propagated = name.partition(", ")
        features = encoders.get(encoder, encoder)
        part = f"ridge regression on the features of {features}{' after label propagation' if propagated else ''}"
        if name == "trained classifier":
            guesses = " and confident guesses for unlabelled images" if recipe.classifier.guessed else ""
            part = f"a {recipe.classifier.head} head fitted to the labels{guesses}, {_optimised(recipe.classifier)}"
            part += ", then solved again by ridge regression on whole images" * recipe.classifier.refits
        parts.append(f"{part}, with weight {share:.2f}" if len(blend) > 1 else part)
    verb = "added the logits of: " if len(blend) > 1 else "was "
    yield f"The classifier {verb}{'; '.join(parts)}."


def _evaluation(metrics: Figures) -> Iterator[str]:
    if metrics["estimate"]:
        yield (
            "Calibration and the estimate of accuracy came from cross-validation on the labels, with copies of an "
            "image kept in one fold. The upper limits of its intervals allow for the labels that each fold lacked."
        )
    if test := metrics["test"]:
        yield (
            f"The model was tested on {test['count']:,} {test['counted']} that took no part in training, after "
            "leaving out any that copied a training image or shared a group with one."
        )
    yield unit_sentence(metrics["data"]["unit"]).partition(";")[0].rstrip(".") + "."
    yield "Intervals are 95%."
