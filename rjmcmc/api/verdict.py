"""What a table of scores says, in plain words. "Most probable" and "predicts best" are kept apart."""

from rjmcmc.api.result import Row
from rjmcmc.api.text import listed

_OTHERS = {"waic": "WAIC", "dic": "DIC", "loss": "predictive loss"}  # lower is better
_DECISIVE = 0.95
_CLEAR_LEAD = 2  # standard errors of the difference


def verdict(rows: list[Row]) -> str:
    if len(rows) == 1:
        return "There is one candidate, so nothing to compare."
    allowed = [row["name"] for row in rows if row["prior_probability"] != 0]
    if len(allowed) == 1:
        return f"The model prior allows only {allowed[0]}, so its probability says nothing of the data."
    return " ".join(filter(None, [_support(rows), _prediction(rows)]))


def _support(rows: list[Row]) -> str:
    ranked = sorted(
        (row for row in rows if row["probability"] is not None), key=lambda row: -row["probability"]
    )
    if not ranked:
        return ""
    best = f"{ranked[0]['name']} (probability {_rounded(ranked[0]['probability'])})"
    if ranked[0]["probability"] >= _DECISIVE:
        return f"The data strongly support {best}."
    plausible, total = [], 0.0
    for row in ranked:
        if total < _DECISIVE:
            plausible.append(row)
            total += row["probability"]
    rivals = listed(
        [f"{row['name']} ({_rounded(row['probability'])})" for row in plausible[1:]] or ["the rest"]
    )
    if ranked[0]["probability"] > 0.5:
        return f"The data favour {best}, but do not rule out {rivals}."
    return f"The data leave the choice open: {best} is the most probable, followed by {rivals}."


def _prediction(rows: list[Row]) -> str:
    ranked = sorted((row for row in rows if row["elpd_loo"] is not None), key=lambda row: -row["elpd_loo"])
    if len(ranked) < 2:
        return ""
    best, rivals = ranked[0], ranked[1:]
    close = [row["name"] for row in rivals if -row["elpd_diff"] <= _CLEAR_LEAD * (row["elpd_diff_se"] or 0)]
    text = f"By LOO, {best['name']} predicts best"
    text += f", but within two standard errors of {listed(close, 3)}" if close else ", by a clear margin"
    if best["high_k"]:
        text += " (a rough estimate: see the notes)"
    return text + _dissent(ranked, best) + "."


def _dissent(rows: list[Row], best: Row) -> str:
    preferring: dict[str, list[str]] = {}
    for key, label in _OTHERS.items():
        if all(row[key] is not None for row in rows):
            choice = min(rows, key=lambda row: row[key])
            if choice is not best:
                preferring.setdefault(choice["name"], []).append(label)
    return "".join(f"; {listed(by)} prefer{'s' * (len(by) == 1)} {name}" for name, by in preferring.items())


def _rounded(probability: float) -> str:
    return "over 0.999" if probability > 0.999 else f"{probability:.{3 if probability > 0.99 else 2}f}"
