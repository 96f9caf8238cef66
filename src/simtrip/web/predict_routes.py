"""Predictions for uploads, which stay in memory and are dropped with the answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import torch
from fastapi import APIRouter, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from simtrip.analysis.gradcam import grad_cam
from simtrip.data.sample import Sample
from simtrip.errors import UserError
from simtrip.report.pictures import data_uri, overlay
from simtrip.web.guard import MEGABYTE
from simtrip.web.images import preview
from simtrip.workflows.labelling.workbench import Workbench
from simtrip.workflows.model import Model
from simtrip.workflows.predictions import Prediction, Predictions

MOST_UPLOADED, MOST_FILES, PICTURE_SIDE = 100 * MEGABYTE, 1000, 448
FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
FORM = {"type": "object", "required": ["files"], "properties": {"files": FILES}}
UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FORM}}}}


@dataclass(frozen=True)
class Predicted:
    predictions: list[Prediction]


@dataclass(frozen=True)
class Pictured(Prediction):
    picture: str | None = None
    heatmap: str | None = None


@dataclass(frozen=True)
class Explained:
    predictions: list[Pictured]
    csv: str


class InMemory(MultiPartParser):
    spool_max_size = MOST_UPLOADED  # Starlette moves anything larger to a temporary file.


def routes(bench: Workbench) -> APIRouter:
    router = APIRouter(prefix="/api")
    worker = ThreadPoolExecutor(1)  # One upload is decoded at a time, which bounds memory however many arrive.

    async def answer[Result](request: Request, work: Callable[[Model, Predictions], Result]) -> Result:
        def predict(samples: list[Sample]) -> Result:
            if not (model := bench.model()):
                raise UserError("There is no model yet. Train one on the Label page, or start with a RUN.")
            return work(model, model.predict(samples))

        return await asyncio.wrap_future(worker.submit(predict, await _uploads(request)))

    @router.post("/predict", openapi_extra=UPLOAD)
    async def predict(request: Request) -> Predicted:
        """Each file's class and calibrated probabilities, in order.

        An unreadable file has an `error` and no label. If none can be read, the answer is 400.
        """
        rows = await answer(request, lambda model, predictions: list(predictions))
        if all(row.error for row in rows):
            raise UserError(f"{rows[0].path} cannot be used: {rows[0].error}.")
        return Predicted(rows)

    @router.post("/explain", openapi_extra=UPLOAD)
    async def explain(request: Request) -> Explained:
        """The same, with each picture and its Grad-CAM overlay as data URIs, and the table as CSV."""
        return await answer(request, _explained)

    return router


async def _uploads(request: Request) -> list[Sample]:
    how = "Send the images as multipart/form-data, in the field `files`."
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise UserError(how)
    try:
        form = await InMemory(request.headers, request.stream(), max_files=MOST_FILES).parse()
    except MultiPartException as error:
        raise UserError(f"{error.message} {how}") from error
    files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
    samples = [Sample(await file.read(), file.filename or "upload") for file in files]
    await form.close()
    if not samples:
        raise UserError(f"No file arrived. {how}")
    return samples


def _explained(model: Model, predictions: Predictions) -> Explained:
    card, rows = model.card, []
    for sample, row in zip(predictions.samples, predictions, strict=True):
        pictures: dict[str, Any] = {}
        if row.label:
            pixels = torch.from_numpy(card.preprocessing.read(sample.source, card.size)).permute(2, 0, 1)[None]
            heat = grad_cam(model.module, pixels, [card.classes.index(row.label)])[0]
            rgb = preview(sample.source, card.preprocessing, PICTURE_SIDE)
            pictures = {"picture": data_uri(rgb), "heatmap": data_uri(overlay(rgb, heat))}
        rows.append(Pictured(**asdict(row) | pictures))
    return Explained(rows, predictions.to_csv())
