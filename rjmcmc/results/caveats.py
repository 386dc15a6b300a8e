"""The sentences of a verdict that say why its probabilities may mislead."""

from collections.abc import Mapping, Sequence

from rjmcmc.comparison.limits import BindingLimit
from rjmcmc.records import Conflict
from rjmcmc.words import counted, listed

_MOST_CONFLICTS = 3  # that are spelt out


def limit_binds(limit: BindingLimit) -> str:
    if limit.unit.singular is None:
        what, why = f"{limit.unit.name} {limit.size}", "the data may call for a higher one"
    else:
        what = counted(limit.size, limit.unit.singular)
        why = f"that many has probability {limit.probability:.2f}, so the data may call for more"
    if limit.option is None:
        return f"The limit of {what} binds: {why}. It can go no higher, so try another kind of model."
    return f"The limit of {what} binds: {why}. Raise {limit.option} and fit again."


def priors_conflict(conflicts: Sequence[tuple[str | None, Conflict]], labels: Mapping[str, str]) -> str:
    """Give each prior one sentence, with the value from the first model that has the conflict."""
    by_prior: dict[tuple[str, str], list[tuple[str | None, Conflict]]] = {}
    for name, conflict in conflicts:
        by_prior.setdefault((conflict.parameter, conflict.prior), []).append((name, conflict))
    sentences = []
    for (parameter, prior), found in list(by_prior.items())[:_MOST_CONFLICTS]:
        name, first = found[0]
        where = f" in {labels[name]}" if name and len(labels) > 1 else ""
        sentences.append(
            f"The prior {parameter} ~ {prior} conflicts with the data, which put {parameter} "
            f"{first.side} {float(f'{first.value:.3g}'):g}{where}."
        )
    if others := [parameter for parameter, _ in list(by_prior)[_MOST_CONFLICTS:]]:
        sentences.append(f"There is also a conflict at {listed(others)}.")
    way_out = "Such a prior can overrule the data, so widen or move it unless you mean it to."
    return " ".join([*sentences, way_out]) if sentences else ""


def are_identical(names: Sequence[str], labels: Mapping[str, str]) -> str:
    times = "twice" if len(names) == 2 else f"{len(names)} times"
    return (
        f"{listed([labels[name] for name in names], len(names))} are identical: they give one model its "
        f"prior weight {times}, and split its probability. Keep one of them."
    )
