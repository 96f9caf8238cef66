"""The Predict, Label and Explore pages, with their API."""

from fastapi import FastAPI
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from simtrip.web import label_routes, predict_routes, server
from simtrip.web.guard import MEGABYTE
from simtrip.workflows.labelling.workbench import Workbench

PAGES = Environment(loader=PackageLoader("simtrip.web", "pages"), autoescape=True)
PAGES.globals["most_megabytes"] = predict_routes.MOST_UPLOADED // MEGABYTE


def empty_app() -> FastAPI:
    return server.new_app("SimTrip", most_bytes=predict_routes.MOST_UPLOADED)


def furnish(app: FastAPI, bench: Workbench) -> FastAPI:
    app.include_router(predict_routes.routes(bench))
    if bench.desk:
        app.include_router(label_routes.routes(bench.desk))

    def add_page(name: str) -> None:
        @app.get(f"/{name}", include_in_schema=False)
        def page() -> HTMLResponse:
            return HTMLResponse(PAGES.get_template(f"{name}.html").render(page=name, bench=bench))

    for name in ("predict", "label", "explore", "docs"):
        add_page(name)

    @app.get("/", include_in_schema=False)
    def home() -> RedirectResponse:
        return RedirectResponse("/predict" if bench.model() else "/label")

    return app
