"""Image classifiers from a few labels and many unlabelled images.

Each name is imported on first use, so that `import simtrip` and `simtrip --help` do not wait for PyTorch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.2"

_HOMES = {
    "UserError": "errors",
    "load_recipe": "recipes.loading",
    "Views": "data.views",
    "projection_head": "networks.heads",
    "prediction_head": "networks.heads",
    "TriLoss": "methods.simtrip",
    "NTXentLoss": "methods.simclr",
    "demo": "workflows.demo",
    "fit": "workflows.fit",
    "pretrain": "workflows.pretrain",
    "Model": "workflows.model",
    "load": "workflows.model",
    "predict": "workflows.model",
    "evaluate": "workflows.evaluate",
    "sweep": "workflows.sweep",
    "create_study": "workflows.studying.create",
    "serve_study": "web.study",
    "report_study": "workflows.studying.results",
    "suggest": "workflows.suggest",
    "frames": "workflows.frames",
    "export": "workflows.export",
    "SimTripClassifier": "workflows.estimator",
    "audit": "workflows.looking.audit",
    "embed": "workflows.looking.embed",
    "map": "workflows.looking.mapping",
    "neighbors": "workflows.looking.neighbors",
    "explain": "workflows.looking.explain",
    "views": "workflows.looking.views",
    "serve": "web.serving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simtrip' has no attribute {name!r}")
    return getattr(import_module(f"simtrip.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
