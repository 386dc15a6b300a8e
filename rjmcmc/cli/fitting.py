"""Running a fit and printing its score, so that a failure of either does not lose the other."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import rjmcmc
from rjmcmc.cli import options
from rjmcmc.errors import ClusterError, NotSaved


def fit_and_show(
    fit: Callable[[], Any],
    has_archive: bool,
    settings: dict[str, Any],
    form: str | None,
    criteria: str | None = None,
) -> None:
    from rjmcmc.inference.checkpoints import Archive

    def show(run: Any) -> None:
        score = rjmcmc.score(run, criteria=criteria, jobs=settings["jobs"], executor=settings["executor"])
        options.show_score(score, form)

    spare = Archive()
    try:
        run = fit()
    except NotSaved as failure:
        with suppress(SystemExit):  # the failure's status goes before that of a run that has not converged
            show(failure.run)
        raise
    try:
        show(run)
    except (KeyboardInterrupt, ClusterError):  # scoring may refit for longer than the fit took
        if not has_archive:
            spare.rescue(lambda: run)
        raise
