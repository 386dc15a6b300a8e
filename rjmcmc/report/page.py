"""One HTML page that says what was fitted, what came of it, and how to do it again."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rjmcmc import __version__
from rjmcmc.api.open_run import RunOrPath
from rjmcmc.api.score import score
from rjmcmc.api.summary import summary
from rjmcmc.checks import flattened
from rjmcmc.comparison.columns import IN_REPORT, MORE_IN_REPORT
from rjmcmc.errors import InputError
from rjmcmc.plots.effect_curves import adds_to_the_fit
from rjmcmc.plots.figures import PANELS, figure, single
from rjmcmc.plots.files import rendered
from rjmcmc.plots.style import WIDTH
from rjmcmc.plots.subject import MOST_LEADING, NothingToDraw, Subject
from rjmcmc.report.command import reproduction
from rjmcmc.report.prose import CAPTIONS, methods
from rjmcmc.results.labels import legend
from rjmcmc.results.result import Page
from rjmcmc.results.score import Score
from rjmcmc.rows import Row
from rjmcmc.storage.atomic import check_destination, replacing
from rjmcmc.storage.foreign import is_foreign
from rjmcmc.words import printable

_RESULTS = (
    "changes",
    "effects",
    "fit",
    "clusters",
    "probabilities",
    "inclusion",
    "criteria",
    "loss",
    "profile",
)
_CHECKS = ("check", "calibration", "pareto-k", "variances", "running", "trace")
_DIAGNOSTICS = {
    "chains": ("Chains", ","),
    "sweeps": ("Sweeps, all chains", ","),
    "model_ess": ("Effective sample size of the model index", ",.0f"),
    "min_ess": ("Least effective sample size of a parameter", ",.0f"),
    "max_rhat": ("Highest R-hat", ".3f"),
    "seed": ("Seed", "d"),
}


def report(
    *runs: RunOrPath | Sequence[RunOrPath],
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    title: str | None = None,
    models: Any = None,
    **scoring: Any,
) -> str:
    """Return a report as one self-contained HTML page, and write it if there is an `output`.

    Parameters
    ----------
    runs
        As for `score`. Several are compared, if they share their observations, and then shown in turn.
    output, overwrite
        Where to write the page, and whether a file that is already there may be replaced.
    title
        By default, it names the response.
    models, scoring
        Passed to `score`: for example ``refits=0`` or ``folds=10``.
    """
    given = flattened(runs)
    if not given:
        raise InputError("There is nothing to report. Pass a run, or the path of an archive.")
    if output is not None:
        check_destination(output, overwrite, [*given, models])
    ours = [item for item in given if not is_foreign(item)]
    subjects = [Subject(item, models=models, **scoring) for item in ours]
    sections = [
        _section(subject, Path(item).stem if isinstance(item, str | PathLike) else f"run {j + 1}")
        for j, (item, subject) in enumerate(zip(ours, subjects, strict=True))
    ]
    together, apart = None, None
    if len(given) > 1 or not ours:
        try:
            together = _comparison(score(*given, models=models, **scoring))
        except InputError as error:
            if len(ours) < len(given):  # another tool's draws have no section to fall back on
                raise
            apart = str(error)
    responses = ", ".join(
        dict.fromkeys(name for subject in subjects for name in subject.space.responses if name)
    )
    environment = Environment(
        loader=PackageLoader("rjmcmc.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    page = environment.get_template("report.html").render(
        title=title or (f"Models of {responses}" if responses else "Models compared"),
        version=__version__,
        sections=sections,
        together=together,
        apart=apart,
    )
    if output is not None:
        with replacing(output, overwrite) as partial:
            partial.write_text(page, encoding="utf-8")
    return page


def _section(subject: Subject, name: str) -> Row:
    def figures(*kinds: str) -> Row:
        return _figures(kinds, lambda kind: figure(subject, kind, key=False))

    scored, summarised = subject.score, summary(subject.run)
    page, found = summarised.page(), scored.diagnostics
    priors = {"": subject.space.priors(None)}
    priors |= {subject.label(model): subject.space.priors(model) for model in subject.run.within}
    measures = [
        [label, format(found[key], form)]
        for key, (label, form) in _DIAGNOSTICS.items()
        if found[key] is not None
    ]
    is_idle = {"inclusion": not scored.inclusion, "effects": not adds_to_the_fit(subject)}
    is_idle["changes"] = scored.changes is None
    is_idle["clusters"] = not scored.clusters
    return _tables(scored) | {
        "name": name,
        "results": figures(*(kind for kind in _RESULTS if not is_idle.get(kind))),
        "fit_checks": _fit_checks(subject),
        "checks": figures(*_CHECKS),
        "posteriors": figures("posterior"),
        "diagnostics": [["measure", "value"], *measures],
        "failures": subject.diagnosis.failures,
        "parameters": page.cells,
        "has_more_parameters": summarised.left_out > 0,
        "priors": {name: lines for name, lines in priors.items() if lines},
        "methods": methods(subject),
        "reproduction": reproduction(subject.run, subject.space),
    }


def _fit_checks(subject: Subject) -> Page | None:
    try:
        return subject.check.page()
    except NothingToDraw:  # whose reason is given in the figure's place
        return None


def _comparison(scored: Score) -> Row:
    kinds = ("probabilities", "criteria", "profile", "variances")
    figures = _figures(kinds, lambda kind: single(lambda ax: PANELS[kind](scored, ax)))
    return _tables(scored) | {"results": figures}


def _tables(scored: Score) -> Row:
    def page(keys: Sequence[str]) -> Any:
        # Named columns, since the usual ones are cut to the width of a terminal.
        filled = tuple(key for key in keys if any(row[key] is not None for row in scored.rows))
        return replace(scored, columns=filled).page() if filled else None

    main = page(IN_REPORT) or scored.page()
    return {
        "heading": main.above,
        "labels": legend(scored.labels, _named(scored)),
        "converged": scored.converged,
        "verdict": scored.verdict,
        "terms": main.first,
        "terms_title": "Clusters" if scored.clusters else "Terms",
        "models": main.cells,
        "legend": [line for line in main.below if line and line != scored.verdict],
        "more": {title: found.cells for title, keys in MORE_IN_REPORT.items() if (found := page(keys))},
        "notes": replace(scored, columns=(*IN_REPORT, *chain(*MORE_IN_REPORT.values()))).merged_notes(),
    }


def _named(scored: Score) -> list[str]:
    """Return the models that the page may name. Of an inclusion index, those with draws or a row."""
    if not scored.inclusion:
        return list(scored.labels)
    return [row["name"] for j, row in enumerate(scored.rows) if j < MOST_LEADING or row["lppd"] is not None]


def _figures(kinds: Sequence[str], draw: Callable[[str], Figure]) -> Row:
    drawn, absent = [], []
    for kind in kinds:
        try:
            made = draw(kind)
        except NothingToDraw as reason:
            absent.append(f"No {kind} figure. {reason}")
        else:
            svg, is_wide = b64encode(rendered(made, "svg")).decode(), made.get_figwidth() > WIDTH
            drawn.append({"kind": kind, "svg": svg, "caption": CAPTIONS[kind], "is_wide": is_wide})
    return {"drawn": drawn, "absent": absent}
