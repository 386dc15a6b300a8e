"""The notes that go with every result of a run."""

from collections.abc import Iterator

from rjmcmc.inference.stopping import Diagnosis
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Note, Run
from rjmcmc.words import counted

_LEAST_SHARE, _MOST_SHARES = 0.01, 4  # of the modes that a note counts, and lists


def run_notes(run: Run, space: ModelSpace, diagnosis: Diagnosis) -> Iterator[Note]:
    """Yield what a reader of any result of this run should know."""
    if not run.finished:
        yield Note(
            None, "This is a checkpoint of an unfinished run. `rjmcmc resume` finishes it.", code="unfinished"
        )
    elif diagnosis.failures:
        option = "--sweeps or --precision" if run.settings.sweeps else "--max-sweeps"
        option = "a higher --max-calls" if run.settings.max_calls else option
        yield Note(
            None,
            f"Not converged: {'; '.join(diagnosis.failures[:3])}. Resume with {option}.",
            code="not_converged",
        )
    if run.data.dropped:
        rows = counted(run.data.dropped, "row")
        yield Note(
            None,
            f"{rows} with an empty cell in a used column left out of every candidate.",
            code="dropped_rows",
        )
    yield from (Note(None, text, code="data") for text in run.data.notes)
    yield from (*space.notes, *run.notes, *_mode_notes(run))


def _mode_notes(run: Run) -> Iterator[Note]:
    for model in run.within:
        modes = [mode for mode in run.modes if mode.model == model and mode.share >= _LEAST_SHARE]
        if len(modes) > 1:
            shares = [f"{mode.share:.2f} ± {mode.share_mcse:.2f}" for mode in modes[:_MOST_SHARES]]
            text = (
                f"The posterior has {len(modes)} modes, with shares {', '.join(shares)}"
                f"{' and less' if len(modes) > _MOST_SHARES else ''}. A mean may lie between them; "
                "`score --json` gives their places."
            )
            yield Note(run.names[model], text, code="multimodal")


def run_warning(run: Run, diagnosis: Diagnosis) -> str:
    """Return what every figure of the run must be marked with, if anything."""
    return "UNFINISHED" if not run.finished else "NOT CONVERGED" if diagnosis.failures else ""
