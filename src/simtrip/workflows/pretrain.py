"""`pretrain`: learn from images with no labels."""

from pathlib import Path
from typing import Any

from simtrip.data.collection import gather
from simtrip.training.ranks import rank
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.fitting.reporting import audit_training, write_report
from simtrip.workflows.fitting.run_folder import open_run
from simtrip.workflows.fitting.training import pretrain_on


def pretrain(
    images: Any, *, out: str | Path, labels: Any = None, group_from: str | None = None, **options: Any
) -> Path:
    """Pretrains an encoder, and returns the run's folder. `options` are the fields of `Options`.

    A table in `labels` serves only for its groups, and to keep out the images that it marks as `test`.
    """
    chosen = Options(**options)
    with open_run(out, chosen.overwrite) as run:
        trained = pretrain_on(gather(images, labels, group_from=group_from), chosen, run)
        if not rank():
            findings = audit_training(trained)
            metrics = trained.metrics() | {"audit": findings.sentences()}
            trained.save(run.work)
            write_report(run, trained, findings, metrics, None, chosen.anonymous)
            run.finish(metrics)
    return run.out
