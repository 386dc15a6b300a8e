"""Whether a run has converged and is precise enough and, if not, which chains should go how much further."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.criteria.probability import (
    EVIDENCE,
    ModelProbabilities,
    frequencies,
    inclusion,
    index_ess,
    index_rhat,
    model_probabilities,
)
from rjmcmc.inference.surveyed_evidence import is_surveyed, with_surveyed_evidence
from rjmcmc.models.space import ModelSpace
from rjmcmc.numerics.convergence import Mixing, mcse_mean
from rjmcmc.numerics.convergence import diagnose as rhat_and_ess
from rjmcmc.records import BALANCED, LADDER, POSTERIOR, ChainGroup, Draws, Run

MIN_ESS = 400
MAX_RHAT = 1.01
LOG_FACTOR_MCSE = 0.02  # asked of a close contest
_RELATIVE_MCSE = 0.01  # asked of a decisive log Bayes factor, as a share of it
_LADDER_MCSE, _RELATIVE_LADDER_MCSE = 0.08, 0.03  # likewise, of a log evidence from a ladder
_NEAR_BEST = 2  # components past the best model's, beyond which that limit loosens
_ROUGH_LOG_FACTOR_MCSE = 0.25  # past which the jumps have too few visits for their error to be believed
_SURE_ERRORS = 3  # that are taken off a log Bayes factor, so that noise cannot make it look decisive
_CLEARLY_BETTER = 3  # times as precise as the evidence, for the jumps alone to be asked for more
_USUAL_DRAWS = ModelSpace.default_draws  # kept from each chain, for which the limits above are meant
_MOST_WORTH = 4  # in usual draws; past it, even independent draws would often miss the limits
_DRAWS_AN_EFFECTIVE_DRAW = 10  # that are allowed, where few are kept
_GROWTH, _GENTLE_GROWTH = 2, 1.5  # where no error says how much further to go
_WORST_MODELS = 3  # whose probabilities' errors are followed up in a round
_FEWEST_EXPECTED_VISITS = 10  # to a model as probable as the precision, for a chain that stays to be trusted
_DISAGREEMENT = 4.5  # Monte Carlo errors between two estimates; chance gives that once in 150,000


class Shortfall(NamedTuple):
    group: ChainGroup
    factor: float  # by which its length should grow
    text: str | None  # None if more sweeps are welcome, but the result stands without them
    is_luxury: bool = False  # whether they are made only if they are few


@dataclass(frozen=True)
class Diagnosis:
    probabilities: ModelProbabilities | None  # None if a model has no evidence
    inclusion: tuple[FloatArray, FloatArray] | None  # of each term, with its error
    model_ess: float | None
    max_rhat: float | None
    min_ess: float | None
    shortfalls: list[Shortfall]

    @property
    def failures(self) -> list[str]:
        return list(dict.fromkeys(shortfall.text for shortfall in self.shortfalls if shortfall.text))


def estimated_probabilities(run: Run, space: ModelSpace) -> ModelProbabilities | None:
    """Return None if there are no draws yet, or a model has no evidence."""
    if not run.has_draws or not space.comparable(run.log_prior):
        return None
    adaptive = run.settings.sweeps is None
    tolerance = (
        np.minimum(_wanted_errors(run), _ROUGH_LOG_FACTOR_MCSE) if adaptive else _ROUGH_LOG_FACTOR_MCSE
    )
    found = model_probabilities(
        run.balanced or run.visits, run.log_prior, run.any_evidence, tolerance, space.index.unreported
    )
    return with_surveyed_evidence(run, found)


def diagnose(run: Run, space: ModelSpace) -> Diagnosis:
    unfinished = [] if run.finished else [Shortfall("", 1, "the run is unfinished")]
    if not run.has_draws:
        return Diagnosis(None, None, None, None, None, unfinished)
    adaptive = run.settings.sweeps is None
    counts, sizes = run.visits.counts, space.index.ranks
    included = None
    if run.tallies is not None:
        by_term, counts = space.index.split_tallies(run.tallies)
        sizes, included = np.arange(counts.shape[-1]), inclusion(by_term, counts)
    model_ess, model_rhat = index_ess(counts, sizes), index_rhat(counts)
    shortfalls = unfinished + [Shortfall("", 1, text) for text in run.failures]
    if found := estimated_probabilities(run, space):
        shortfalls += [*_index(run, found, model_ess, model_rhat), *_against_evidence(run, found)]
        shortfalls += _precision(run, found) if adaptive else []
    if adaptive:
        shortfalls += [
            *_factor_precision(run, found),
            *_ladder_precision(run, space, found),
            *_lone_evidence(run, space),
        ]
    if adaptive and included and (worst := included[1].max()) > run.settings.precision:
        text = f"an inclusion probability has an error of {worst:.2g}, over {run.settings.precision:g}"
        shortfalls.append(Shortfall(POSTERIOR, (worst / run.settings.precision) ** 2, text))

    # Where fewer draws are kept by default, each must be worth more, so that "converged" means as much.
    worth = min(_MOST_WORTH, _USUAL_DRAWS / space.default_draws)
    rhats, esses = [model_rhat] if model_rhat else [], []
    for model, draws in run.all_draws().items():
        if model is not None and run.evidence is None:
            # These draws are a share of the jump chain's, which is judged as a whole.
            may_grow = adaptive and draws.model.shape[1] < run.settings.draws
            if may_grow and (own := _mixing(run, space, model, draws)) and own.ess < MIN_ESS / 4:
                shortfalls.append(Shortfall(POSTERIOR, _GENTLE_GROWTH, None))
            continue
        mixing = _mixing(run, space, model, draws)
        if mixing is None:
            continue
        rhats.append(mixing.rhat)
        esses.append(mixing.ess)
        group = POSTERIOR if model is None else _home(run, model)
        shortfalls += poor_mixing(group, mixing, run.settings.chains, run.settings.draws * worth)
    return Diagnosis(
        found, included, model_ess, max(rhats, default=None), min(esses, default=None), shortfalls
    )


def _wanted_errors(run: Run) -> FloatArray:
    """Return the Monte Carlo error allowed in each model's log Bayes factor against the leader."""
    if run.evidence is None or (leader := _leader(run)) is None:
        return np.full(len(run.names), LOG_FACTOR_MCSE)
    factor = run.evidence.log - run.evidence.log[leader]
    # A factor that the model prior cancels still leaves a close contest.
    lead = np.minimum(np.abs(factor), np.abs(factor + run.log_prior - run.log_prior[leader]))
    lead -= _SURE_ERRORS * np.hypot(run.evidence.mcse, run.evidence.mcse[leader])
    return np.fmax(LOG_FACTOR_MCSE, _RELATIVE_MCSE * lead)


def _leader(run: Run) -> int | None:
    """Return the most probable of the models that have an evidence."""
    if run.evidence is None or np.isnan(run.evidence.log).all():
        return None
    return int(np.nanargmax(run.evidence.log + run.log_prior))


def _home(run: Run, model: int) -> ChainGroup:
    return model if len(run.within) > 1 else POSTERIOR


def _mixing(run: Run, space: ModelSpace, model: int | None, draws: Draws) -> Mixing | None:
    parameters = space.monitored(model, draws)
    if not parameters:
        return None
    rhat, ess = rhat_and_ess(np.stack(list(parameters.values()), axis=-1))
    if np.isnan(rhat).all() or np.isnan(ess).all():
        return Mixing(np.inf, "any parameter", 0.0, "any parameter")
    labels = [label if model is None else f"{label} in {run.names[model]}" for label in parameters]
    return Mixing(np.nanmax(rhat), labels[np.nanargmax(rhat)], np.nanmin(ess), labels[np.nanargmin(ess)])


def poor_mixing(group: ChainGroup, mixing: Mixing, chains: int, draws: float) -> Iterator[Shortfall]:
    # Fewer kept draws than the default make R-hat noisier and cap the ESS, so the limits give way.
    max_rhat = 1 + (MAX_RHAT - 1) * max(1.0, _USUAL_DRAWS / draws)
    min_ess = min(MIN_ESS, chains * draws / _DRAWS_AN_EFFECTIVE_DRAW)
    if mixing.rhat > max_rhat:
        yield Shortfall(
            group, _GROWTH, f"R-hat of {mixing.rhat_label} is {mixing.rhat:.3f}, over {max_rhat:.3g}"
        )
    if mixing.ess < min_ess:
        text = f"the effective sample size of {mixing.ess_label} is {mixing.ess:.0f}, under {min_ess:.0f}"
        yield Shortfall(group, min_ess / max(mixing.ess, 1), text)


def _index(run: Run, found: ModelProbabilities, ess: float | None, rhat: float | None) -> Iterator[Shortfall]:
    share, residuals = frequencies(run.visits.counts)
    precision = run.settings.precision
    if run.any_evidence is not None or is_surveyed(run):
        error = np.sqrt(
            mcse_mean(residuals) ** 2 + found.probability_mcse**2 + found.probability / run.sweeps
        )
        if np.any(np.abs(share - found.probability) > _DISAGREEMENT * error + precision):
            yield Shortfall(
                POSTERIOR, _GROWTH, "the jump chain's visits do not match the models' probabilities"
            )
        if min(share[found.best], found.probability[found.best]) > 1 - precision:
            return  # an index that rightly hardly moves
    elif np.sum(run.log_prior > -np.inf) == 1:
        return
    if rhat is not None and rhat > MAX_RHAT:
        yield Shortfall(POSTERIOR, _GROWTH, f"R-hat of the model index is {rhat:.3f}, over {MAX_RHAT}")
    if ess is None:
        if run.sweeps * precision < _FEWEST_EXPECTED_VISITS:
            yield Shortfall(POSTERIOR, _GROWTH, "the jump chain never left one model")
    elif ess < MIN_ESS:
        text = f"the effective sample size of the model index is {ess:.0f}, under {MIN_ESS}"
        yield Shortfall(POSTERIOR, MIN_ESS / ess, text)


def _against_evidence(run: Run, found: ModelProbabilities) -> Iterator[Shortfall]:
    if run.any_evidence is None or not (run.balanced or run.ladder):
        return
    log, mcse = run.any_evidence.log, run.any_evidence.mcse
    gap = np.abs(found.chain_log_bayes_factor - (log - log[found.best]))
    chain_error = found.chain_log_bayes_factor_mcse
    error = np.sqrt(chain_error**2 + mcse**2 + mcse[found.best] ** 2)
    for model in np.flatnonzero(
        (gap > _DISAGREEMENT * error) & (chain_error < _ROUGH_LOG_FACTOR_MCSE)
    ).tolist():
        text = f"jumps and evidence differ by {gap[model]:.2f} on the log Bayes factor of {run.names[model]}"
        yield Shortfall(BALANCED if run.balanced else POSTERIOR, _GROWTH, text)
        sources = [LADDER] if run.ladder else [each for each in (model, found.best) if mcse[each] > 0]
        yield from (Shortfall(group, _GROWTH, None) for group in sources)


def _precision(run: Run, found: ModelProbabilities) -> Iterator[Shortfall]:
    precision = run.settings.precision
    for model in np.argsort(-found.probability_mcse)[:_WORST_MODELS].tolist():
        if (error := found.probability_mcse[model]) > precision:
            worst = found.probability_mcse.max()
            text = f"a probability has a Monte Carlo error of {worst:.2g}, over {precision:g}"
            jumps = BALANCED if run.balanced else POSTERIOR
            by_evidence: list[ChainGroup] = [LADDER, jumps] if run.ladder else [model, found.best]
            groups = by_evidence if run.any_evidence and found.source[model] == EVIDENCE else [jumps]
            yield from (Shortfall(group, (error / precision) ** 2, text) for group in groups)


def _factor_precision(run: Run, found: ModelProbabilities | None) -> Iterator[Shortfall]:
    """Ask for each Bayes factor from the jumps or else the evidence."""
    wanted = _wanted_errors(run)
    by_jumps = np.full(len(wanted), np.nan)
    if found and run.balanced:
        # The jumps go on for each Bayes factor that they can afford to resolve; the evidence has the rest.
        by_jumps = found.chain_log_bayes_factor_mcse
        growths = (by_jumps / np.minimum(wanted, _ROUGH_LOG_FACTOR_MCSE)) ** 2
        yield from (Shortfall(BALANCED, growth, None, True) for growth in growths if growth > 1)
    best = found.best if found else _leader(run)
    if run.evidence is None or best is None:
        return
    mcse = run.evidence.mcse
    for model in sorted(run.within.keys() - {best}):
        by_evidence, limit = np.hypot(mcse[model], mcse[best]), wanted[model]
        jumps_count = by_jumps[model] <= _ROUGH_LOG_FACTOR_MCSE
        if np.isnan(by_evidence) or by_evidence <= limit or (jumps_count and by_jumps[model] <= limit):
            continue
        error = np.fmin(by_evidence, by_jumps[model]) if jumps_count else by_evidence
        text = f"the log Bayes factor of {run.names[model]} has an error of {error:.2g}, over {limit:.2g}"
        if jumps_count and _CLEARLY_BETTER * by_jumps[model] < by_evidence:
            yield Shortfall(BALANCED, (error / limit) ** 2, text)
            continue
        for each in (model, best):
            if (growth := 2 * (mcse[each] / limit) ** 2) > 1:  # each may have half of the variance
                yield Shortfall(each, growth, text)


def _ladder_precision(run: Run, space: ModelSpace, found: ModelProbabilities | None) -> Iterator[Shortfall]:
    """The jumps give the close contests, so this asks for less than `_factor_precision`."""
    if run.ladder is None or found is None:
        return
    errors = run.ladder.sampling_mcse
    lead = np.abs(run.ladder.log - run.ladder.log[found.best]) - _SURE_ERRORS * errors
    spare = np.maximum(
        1, (space.sizes - space.sizes[found.best]) / _NEAR_BEST
    )  # errors add up along a ladder
    limits = np.fmax(_LADDER_MCSE * spare, _RELATIVE_LADDER_MCSE * lead)
    # Where the counts start high, no rung may have a good proposal. All then share one large error.
    if np.any(errors < _ROUGH_LOG_FACTOR_MCSE) and np.any(errors > limits):
        worst = np.nanargmax(errors / limits)
        error, limit = errors[worst], limits[worst]
        text = f"the log evidence of {run.names[worst]} has an error of {error:.2g}, over {limit:.2g}"
        yield Shortfall(LADDER, (error / limit) ** 2, text)


def _lone_evidence(run: Run, space: ModelSpace) -> Iterator[Shortfall]:
    """A user's lone model is often run for its evidence, to be compared with another run's."""
    if space.is_run_for_evidence and run.evidence is not None and len(run.within) == 1:
        growth = (run.evidence.mcse[next(iter(run.within))] / run.settings.precision) ** 2
        if growth > 1:
            yield Shortfall(POSTERIOR, growth, None, True)
