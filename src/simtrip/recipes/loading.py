"""From a recipe's name or file, and `--set` changes, to checked settings."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from simtrip import __version__
from simtrip.errors import UserError
from simtrip.recipes.settings import Recipe

Changes = Mapping[str, Any] | Iterable[str]
"""`{"pretrain.steps": 100}`, or `["pretrain.steps=100"]` as the command line gives them."""

FOLDER = resources.files("simtrip.recipes")


def recipe_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in FOLDER.iterdir() if file.name.endswith(".toml"))


def load_recipe(recipe: str | Path | Recipe = "default", changes: Changes = ()) -> Recipe:
    """A built-in recipe or a TOML file, with `changes` made.

    >>> load_recipe("simtrip", ["views.count=4"]).views.count
    4
    """
    settings = flatten(recipe.model_dump()) if isinstance(recipe, Recipe) else _read(str(recipe))
    changed, known = parse_changes(changes), unset_values()
    settings |= _implied(changed, known | settings) | changed
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, 1, 0.7) or [k for k in known if k.endswith(f".{key}")]
            hint = f"Did you mean {' or '.join(close)}? " if close else ""
            raise UserError(f"There is no setting {key}. {hint}`simtrip recipes default` lists them all.")
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Recipe.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(part for part in first["loc"] if isinstance(part, str)) or "The recipe"
        raise UserError(f"{where} is not valid: {first['msg'].removeprefix('Value error, ')}.") from None


def parse_changes(changes: Changes) -> dict[str, Any]:
    if isinstance(changes, Mapping):
        return flatten(changes)
    pairs = [change.partition("=") for change in changes]
    if malformed := [key for key, equals, _ in pairs if not equals]:
        raise UserError(f"--set takes KEY=VALUE, such as pretrain.steps=500, not {malformed[0]}.")
    return {key.strip(): parse_value(value.strip()) for key, _, value in pairs}


def parse_value(text: str) -> Any:
    """A TOML value; a bare word needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Sections as dotted keys. `plans` holds whole sets of changes, and stays as it is."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and key != "plans":
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return flat


def unset_values() -> dict[str, Any]:
    """Every setting, with the JSON value that it has where a recipe does not give one."""
    return flatten(Recipe().model_dump(mode="json"))


def as_requested(recipe: Recipe) -> dict[str, Any]:
    """The settings that must be repeated to resume. Plans count within one version, since the next may have others."""
    settings = flatten(recipe.model_dump(mode="json"))
    settings[f"plans in version {__version__}"] = settings.pop("plans")
    return settings


def as_toml(recipe: Recipe) -> str:
    return tomli_w.dumps(recipe.model_dump())


def _implied(changes: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    """What else must change for `changes` to do what they say."""
    implied: dict[str, Any] = {}
    for stage in ("pretrain", "classifier"):
        if changes.keys() & (length := {f"{stage}.steps", f"{stage}.epochs"}):
            implied |= dict.fromkeys(length, 0)
    # An encoder gains nothing from seeing images larger than they are stored.
    if isinstance(stored := changes.get("images.size"), int):
        implied["encoder.size"] = min(stored, before["encoder.size"])
    if isinstance(seen := changes.get("encoder.size"), int):
        implied["images.size"] = max(seen, before["images.size"])
    # A method that predicts collapses under the heads of one that does not.
    if (method := changes.get("pretrain.method")) in recipe_names() and not before["pretrain.prediction"]:
        own = load_recipe(method).pretrain
        if own.prediction:
            heads = own.model_dump(include={"projection", "projection_norm", "prediction"})
            implied |= flatten({"pretrain": heads})
    asks_to_train = changes.keys() & {"classifier.head", "classifier.trains"}
    if asks_to_train and not (before["classifier.steps"] or before["classifier.epochs"]):
        implied = {"classifier.steps": 300, "probe.use": False} | implied
    return implied


def _read(recipe: str) -> dict[str, Any]:
    file = FOLDER / f"{recipe}.toml" if recipe in recipe_names() else Path(recipe)
    if not file.is_file():
        raise UserError(f"There is no recipe {recipe}. Give a TOML file, or one of {', '.join(recipe_names())}.")
    try:
        settings = flatten(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{recipe} is not a TOML file in UTF-8: {error}.") from None
    if not settings:
        raise UserError(f"{recipe} has no settings. `simtrip recipes default` prints a recipe to start from.")
    base = settings.pop("based_on", None)
    if base is not None and base not in recipe_names():
        raise UserError(f"based_on in {recipe} must name one of {', '.join(recipe_names())}.")
    return (_read(base) if base else {}) | settings
