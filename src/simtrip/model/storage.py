"""`model.safetensors`: all that prediction needs."""

from pathlib import Path

from pydantic import ValidationError

from simtrip.errors import UserError
from simtrip.model.card import Card
from simtrip.model.member import Member, Standardise
from simtrip.model.predictor import Predictor
from simtrip.networks.encoder import Encoder
from simtrip.recipes.settings import EncoderSettings
from simtrip.tensors import read_tensors, write_tensors

MODEL = "model.safetensors"


def save_predictor(predictor: Predictor, folder: Path) -> None:
    members = [
        {"encoder": member.encoder.settings.but(weights="random").model_dump(), "hidden": member.hidden}
        for member in predictor.members
    ]
    write_tensors(folder / MODEL, predictor.state_dict(), {"card": predictor.card.model_dump(), "members": members})


def load_predictor(run: Path) -> Predictor:
    """`run` is a run's folder, or its model file."""
    file = file_of_run(run, MODEL)
    weights, about = read_tensors(file)
    try:
        card = Card.model_validate(about["card"])
        members = []
        for member in about["members"]:
            encoder = Encoder(EncoderSettings.model_validate(member["encoder"]), card.preprocessing.channels)
            members.append(Member(encoder, Standardise(encoder.widths), member["hidden"], len(card.classes)))
        predictor = Predictor(members, weights["familiar"], card)
        predictor.load_state_dict(weights)
    except (KeyError, ValidationError, RuntimeError) as error:
        raise UserError(f"{file} does not hold a model that fits its architecture. Give a run's {MODEL}.") from error
    return predictor


def file_of_run(run: Path, name: str) -> Path:
    file = run / name if run.is_dir() else run
    if file.is_file():
        return file
    if not run.exists():
        raise UserError(f"There is no run at {run}. Give the folder that `simtrip fit --out` wrote.")
    if (run / ".unfinished").exists():
        raise UserError(f"{run} is not finished. Repeat the command that began it, and it will go on.")
    if (run / "encoder.safetensors").exists() and name == MODEL:
        raise UserError(f"{run} is pretrained but has no classes. Give it labels: simtrip fit IMAGES --from {run}")
    raise UserError(f"{run} has no {name}. Give the folder that `simtrip fit --out` wrote.")
