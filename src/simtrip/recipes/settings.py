"""Every setting of a run. A value that a recipe leaves out is the plain one here: no augmentation, no extras."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("the lower end comes first")
    return span


Share = Annotated[float, Field(ge=0, le=1)]
Span = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]
Side = Annotated[int, Field(ge=16, le=2048)]
Layers = Literal["all", "late", "last-convolutions", "none"]
"""Which of the encoder's layers train. `late` spares the first stages; `last-convolutions` is the last three."""
REFIT_SAMPLE = 300
"""A fold refits on this many labelled images and as many unlabelled ones, which is nearly as good as on all."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class ImageSettings(Settings):
    size: Side = 224
    """The side of the square that each whole image is stored at, and that the frozen baseline sees."""
    bands: tuple[PositiveInt, ...] = ()
    """The bands to use, counted from 1. Empty: all."""
    crop: tuple[Share, Share, Share, Share] = (0, 0, 1, 1)
    """The part of each image to keep: left, top, right and bottom, as fractions."""

    @model_validator(mode="after")
    def _crop_has_area(self) -> Self:
        left, top, right, bottom = self.crop
        if left >= right or top >= bottom:
            raise ValueError("the crop is left, top, right, bottom, with left < right and top < bottom")
        return self


class EncoderSettings(Settings):
    name: str = "resnet18.tv_in1k"
    """A timm model, or `ltrans`."""
    weights: str = "pretrained"
    """`pretrained`, `random`, or the path of a safetensors file."""
    size: Side = 224
    """The side that the encoder sees a whole image at."""
    stages: PositiveInt = 1
    """How many of the last stages are averaged and joined as the features."""
    power: Annotated[float, Field(ge=1, le=8)] = 1
    """Each average is a power mean. Above 1, a small finding is less diluted by its background."""
    dense: tuple[PositiveInt, ...] = ()
    """Dense layers on top, which are pretrained and kept."""
    depth: PositiveInt = 1
    """LTrans's transformer layers."""


class ViewSettings(Settings):
    count: Annotated[int, Field(ge=2)] = 2
    size: Side = 224
    augment: bool = True
    """False makes every view the whole image, unchanged."""
    area: Span = (1, 1)
    """The share of the image that a view covers; above 1 it zooms out."""
    aspect: Span = (1, 1)
    aim: Annotated[int, Field(ge=1, le=100)] = 1
    """Draw this many places for a view, and keep the one with most of the collection's rare colours."""
    shift: Share = 0
    """The largest translation, as a share of the side."""
    rotation: Annotated[float, Field(ge=0, le=180)] = 0
    """The largest angle, in degrees."""
    turn: Share = 0
    """The probability of a quarter turn."""
    horizontal_flip: Share = 0
    vertical_flip: Share = 0
    detect_up: bool = False
    """Drop the flips and large rotations that the collection's own images never show."""
    jitter: Share = 0
    """The probability of the five colour changes below."""
    brightness: Share = 0
    contrast: Share = 0
    saturation: Share = 0
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0
    tint: Share = 0
    """The largest change in gain of each channel."""
    grey: Share = 0
    blur: Share = 0
    blur_sigma: Span = (0.1, 2.0)
    clahe: Share = 0
    """The probability of contrast-limited adaptive histogram equalisation."""
    gamma: Share = 0
    gamma_range: Span = (0.7, 1.5)


class TrainingSettings(Settings):
    trains: Layers = "all"
    steps: NonNegativeInt = 0
    epochs: NonNegativeFloat = 0
    """With `steps` too, the shorter of the two holds; with neither, the stage does not run."""
    batch: Annotated[int, Field(ge=2)] = 64
    """Images in a step, over all devices."""
    optimiser: Literal["sgd", "adamw"] = "adamw"
    rate: PositiveFloat = 1e-3
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 0
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup: Share = 0
    """The share of the steps over which the rate rises."""

    def steps_for(self, images: int) -> int:
        by_epochs = max(1, round(self.epochs * images / min(self.batch, images))) if self.epochs else 0
        return min(self.steps or by_epochs, by_epochs or self.steps)


class PretrainSettings(TrainingSettings):
    method: str = "simtrip"
    """A file in `simtrip/methods`."""
    projection: tuple[PositiveInt, ...] = ()
    """The widths of the projection head. Empty: the identity."""
    projection_norm: Literal["none", "hidden", "all", "all-but-last-affine"] = "all"
    prediction: NonNegativeInt = 0
    """The hidden width of the prediction head. 0: the identity."""
    stop_gradient: bool = True
    loss_scale: PositiveFloat = 1
    temperature: PositiveFloat = 0.1
    chunk: NonNegativeInt = 0
    """Encode this many views at a time, and recompute their activations. 0: as memory needs."""


class ProbeSettings(Settings):
    use: bool = True
    """Solve for a linear classifier on frozen features."""
    propagate: bool = False
    """Spread labels to similar unlabelled images, and solve again with them."""
    blend_baseline: bool = False
    """Let the frozen starting encoder vote too, so that the fit can fall back on it."""
    partners: tuple[str, ...] = ()
    """Further frozen timm encoders that vote."""
    folds: Annotated[int, Field(ge=2)] = 10


class ClassifierSettings(TrainingSettings):
    """A classifier trained by gradient descent, with the encoder if `trains` says so."""

    trains: Layers = "none"
    head: Literal["linear", "ukmlp", "dense"] = "linear"
    dense: tuple[PositiveInt, ...] = (64, 16)
    """The hidden widths of the `dense` head."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    augment: bool = False
    """Train on the recipe's views, not on whole images."""
    balanced: bool = False
    """Draw rare classes as often as common ones."""
    guessed: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of each batch that is unlabelled images with the probe's confident guesses."""
    refit: bool = False
    """After training the encoder, solve for a linear head again on whole images, which differ from views."""
    label_smoothing: Share = 0
    folds: Annotated[int, Field(ge=2)] = 3
    fold_length: Annotated[float, Field(gt=0, le=1)] = 1
    """How long the runs behind the estimate are, against the final one."""

    @property
    def refits(self) -> bool:
        return self.refit and self.head == "linear" and self.trains != "none"


class Recipe(Settings):
    description: str = ""
    citation: str = ""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    images: ImageSettings = ImageSettings()
    encoder: EncoderSettings = EncoderSettings()
    views: ViewSettings = ViewSettings()
    pretrain: PretrainSettings = PretrainSettings()
    probe: ProbeSettings = ProbeSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    plans: dict[Annotated[str, Field(pattern=r"^(gpu|spots|\d+(\.\d+)?)$")], dict[str, Any]] = {}
    """Settings to change for images with `spots`; then on a `gpu`, or when `--time` is that many times the cost."""

    @model_validator(mode="after")
    def _can_classify(self) -> Self:
        trained = self.classifier.steps or self.classifier.epochs
        if not (self.probe.use or trained):
            raise ValueError("nothing would classify: set probe.use=true or classifier.steps")
        heads = self.pretrain.projection or self.pretrain.prediction
        if self.pretrain.steps_for(1) and self.pretrain.trains == "none" and not heads:
            raise ValueError("pretraining has nothing to train: change pretrain.trains, or set pretrain.steps=0")
        if self.classifier.guessed and not self.probe.use:
            raise ValueError("classifier.guessed needs the probe's guesses: set probe.use=true")
        return self
