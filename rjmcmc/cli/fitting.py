"""Running a fit and printing its score, so that a failure of either does not lose the other."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import rjmcmc
from rjmcmc.cli import options
from rjmcmc.errors import ClusterError, NotSaved


def fit_and_show(
    fit: Callable[[], Any],
    archive: str | Path | None,
    settings: dict[str, Any],
    form: str | None,
    criteria: str | None = None,
) -> None:
    from rjmcmc.inference.checkpoints import Archive

    def show(run: Any, keep_in: str | Path | None) -> None:
        score = rjmcmc.score(
            run, criteria=criteria, keep_in=keep_in, jobs=settings["jobs"], executor=settings["executor"]
        )
        options.show_score(score, form)

    spare = Archive()
    try:
        run = fit()
    except NotSaved as failure:
        with suppress(SystemExit):  # the failure's status goes before that of a run that has not converged
            show(failure.run, None)
        raise
    try:
        show(run, archive)
    except (KeyboardInterrupt, ClusterError):  # scoring may refit for longer than the fit took
        if archive is None:
            spare.rescue(lambda: run)
        raise
