"""How often two Monte Carlo errors cover the right answer, under the default stopping rule."""

import argparse
import sys
from collections.abc import Iterable

import numpy as np

import rjmcmc
from benchmarks.common.answers import GALAXY_MCSE, GALAXY_PROBABILITY, ExactPolynomials, example

Misses = dict[str, np.ndarray]  # (seed, estimate), in units of the stated errors
_LEAST_COVERAGE = 0.9


def polynomial_misses(seeds: Iterable[int], **options) -> Misses:
    cars, speeds = example("cars"), np.array([5.0, 15, 21, 25, 30])
    exact = ExactPolynomials(cars["speed"], cars["dist"])
    others = exact.log_bayes_factor < 0
    misses: dict[str, list] = {}
    for seed in seeds:
        run = rjmcmc.sample(rjmcmc.Polynomial("speed", "dist"), cars, seed=seed, jobs=1, **options)
        models = rjmcmc.score(run, jobs=1).to_frame()
        predicted = rjmcmc.predict(run, {"speed": speeds}, jobs=1).to_frame()
        for label, frame, key, truth in [
            ("probability", models, "probability", exact.probability),
            ("log Bayes factor", models[others], "log_bayes_factor", exact.log_bayes_factor[others]),
            *((f"predicted {key}", predicted, key, truth) for key, truth in exact.averaged(speeds).items()),
        ]:
            misses.setdefault(label, []).append((frame[key] - truth) / frame[f"{key}_mcse"])
    return {label: np.array(rows) for label, rows in misses.items()}


def galaxy_misses(seeds: Iterable[int], **options) -> Misses:
    # Rarer sizes are given deliberately generous errors, which would flatter the count.
    common = np.flatnonzero(GALAXY_PROBABILITY > 0.01)
    galaxy, misses = example("galaxy"), []
    for seed in seeds:
        run = rjmcmc.sample(rjmcmc.Mixture("velocity"), galaxy, seed=seed, jobs=1, **options)
        models = rjmcmc.score(run, jobs=1).to_frame().iloc[common]
        error = np.hypot(models["probability_mcse"], GALAXY_MCSE[common])
        misses.append((models["probability"] - GALAXY_PROBABILITY[common]) / error)
    return {"probability": np.array(misses)}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks coverage", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = range(parser.parse_args(arguments).seeds)
    print(f"{f'{len(seeds)} seeds':28}{'covered':>9}{'worst estimate':>16}{'rms miss':>10}{'worst bias':>12}")
    poor = []
    for name, study in (("cars", polynomial_misses), ("galaxy", galaxy_misses)):
        for label, misses in study(seeds).items():
            covered, title = np.abs(misses) <= 2, f"{name}: {label}"
            print(
                f"{title:28}{covered.mean():9.1%}{covered.mean(axis=0).min():16.0%}"
                f"{np.sqrt(np.mean(misses**2)):10.2f}{np.abs(misses.mean(axis=0)).max():12.2f}",
                flush=True,
            )
            poor += [title] * int(covered.mean() < _LEAST_COVERAGE)
    if poor:
        sys.exit(f"Coverage is under {_LEAST_COVERAGE:.0%} for {', '.join(poor)}.")
