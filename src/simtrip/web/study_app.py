"""The reader's page. An image's address holds only the reader's token and its place in that reader's order."""

from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse, PlainTextResponse

from simtrip.web.images import for_viewer, thumbnail
from simtrip.web.server import STATIC, new_app
from simtrip.workflows.studying.store import Reader, Study


def study_app(study: Study) -> FastAPI:
    app, design, references = new_app("SimTrip reader study", ["/read/"]), study.design, study.images(cases=False)

    def invited(token: str) -> Reader:
        if not (reader := study.reader(token)):
            raise HTTPException(404, "This link is not one of the study's. Check that you copied all of it.")
        return reader

    Invited = Annotated[Reader, Depends(invited)]

    def reference(number: int) -> bytes:
        if not 0 <= number < len(references):
            raise HTTPException(404, "There is no such reference image.")
        return study.content(references[number]["id"])

    @app.get("/")
    def home() -> Response:
        return PlainTextResponse("This is a reader study. Open the private link that you were sent.")

    @app.get("/read/{token}")
    def page(reader: Invited) -> Response:
        return FileResponse(STATIC / "study.html")

    @app.get("/read/{token}/state")
    def state(reader: Invited) -> dict[str, Any]:
        shown = {"reader": reader.name, "classes": design.classes, "references": [row["label"] for row in references]}
        return shown | study.progress(reader)

    @app.post("/read/{token}/start")
    def start(reader: Invited) -> dict[str, Any]:
        study.start(reader)
        return state(invited(reader.token))

    @app.post("/read/{token}/answer")
    def answer(reader: Invited, position: Annotated[int, Body()], label: Annotated[str, Body()]) -> dict[str, Any]:
        study.answer(reader, position, label)
        return state(reader)

    @app.get("/read/{token}/case/{position}")
    def case(reader: Invited, position: int) -> Response:
        now = study.progress(reader)
        if now["stage"] != "reading" or not 0 <= position <= min(now["position"] + 1, now["total"] - 1):
            raise HTTPException(403, "This image is not due, or the clock is not running.")
        return for_viewer(study.content(reader.sequence[position]), design.preprocessing)

    @app.get("/read/{token}/reference/{number}")
    def whole_reference(reader: Invited, number: int) -> Response:
        return for_viewer(reference(number), design.preprocessing)

    @app.get("/read/{token}/thumbnail/{number}")
    def small_reference(reader: Invited, number: int) -> Response:
        return thumbnail(reference(number), design.preprocessing)

    return app
