"""The API behind the Label and Explore pages. Each change is on the disk before it is answered."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel

from simtrip.data.tables import format_table
from simtrip.errors import UserError
from simtrip.web.images import for_viewer, thumbnail
from simtrip.workflows.labelling.workbench import Desk

REPORT_POLICY = "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
State = dict[str, Any]


class OneLabel(BaseModel):
    image: str
    label: str | None


class ManyLabels(BaseModel):
    images: list[str]
    label: str


class ClassChange(BaseModel):
    old: str | None = None
    new: str | None = None


def routes(desk: Desk) -> APIRouter:
    router, labelling = APIRouter(prefix="/api"), desk.labelling

    @router.get("/state")
    def state() -> State:
        """The classes with their counts, the IDs of the next images to label, and the quick estimate."""
        return labelling.state()

    @router.post("/classes")
    def change_class(change: ClassChange) -> State:
        """Adds the class `new`, removes the unused class `old`, or with both renames one."""
        labelling.change_class(change.old, change.new)
        return labelling.state()

    @router.post("/label")
    def label(given: OneLabel) -> State:
        """Labels an image that was judged on its own. A null label skips it."""
        labelling.label(given.image, given.label)
        return labelling.state()

    @router.post("/confirm")
    def confirm(given: ManyLabels) -> State:
        """Labels images together. These labels train the model, and never grade it."""
        return {"changed": labelling.confirm(given.images, given.label)} | labelling.state()

    @router.post("/undo")
    def undo() -> State:
        """Takes back the last labelling action."""
        return {"changed": labelling.undo()} | labelling.state()

    @router.post("/skipped")
    def offer_skipped() -> State:
        """Offers the skipped images again."""
        labelling.offer_skipped()
        return labelling.state()

    @router.get("/guesses")
    def guesses(label: str, count: Annotated[int, Query(ge=1, le=10_000)] = 24) -> list[str]:
        """The IDs of the unlabelled images that are most surely of a class."""
        return labelling.guesses(label, count)

    @router.get("/labels.csv", response_class=Response)
    def export() -> Response:
        """The table that `simtrip fit --labels` reads."""
        content = format_table(*labelling.table()).encode("utf-8-sig", errors="replace")
        return Response(content, 200, {"content-disposition": 'attachment; filename="labels.csv"'}, "text/csv")

    @router.get("/images/{image}")
    def about_image(image: str) -> State:
        """An image's name, and the IDs of its nearest neighbours."""
        return desk.exploring.about(image)

    @router.get("/images/{image}/pixels", response_class=Response)
    def pixels(image: str) -> Response:
        """Four uint32 (width, height, channels, bytes a value), then the pixels at full depth."""
        return for_viewer(labelling.samples[labelling.row(image)].source, labelling.preprocessing)

    @router.get("/images/{image}/thumbnail", response_class=Response)
    def small(image: str) -> Response:
        """A small JPEG."""
        return thumbnail(labelling.samples[labelling.row(image)].source, labelling.preprocessing)

    @router.get("/map")
    def places() -> JSONResponse:
        """Each image's ID and place."""
        return JSONResponse(desk.exploring.places())

    @router.get("/map/colours")
    def colours() -> JSONResponse:
        """Each image's label, prediction and confidence, in the order of the map."""
        return JSONResponse(desk.exploring.colours())

    @router.get("/fit")
    def fit_state() -> State:
        """The full fit's status and progress, and the newest finished run."""
        return desk.fitting.state()

    @router.post("/fit")
    def start_fit() -> State:
        """Starts the full fit on the labels so far."""
        desk.fitting.start()
        return desk.fitting.state()

    @router.post("/fit/stop")
    def stop_fit() -> State:
        """Stops it. The next start goes on from its last checkpoint."""
        desk.fitting.stop()
        return desk.fitting.state()

    @router.get("/fit/report", response_class=HTMLResponse)
    def report() -> HTMLResponse:
        """The newest finished run's report."""
        if not (run := desk.fitting.latest()):
            raise UserError("There is no report yet. Train a model on the Label page.")
        return HTMLResponse((run / "report.html").read_bytes(), 200, {"content-security-policy": REPORT_POLICY})

    return router
