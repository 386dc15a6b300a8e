"""The error of the log evidence on standard problems, against dynesty and nautilus.

An error is the stated one, or the real miss if that is over twice as much. A peer that runs out of time is
credited with the error that it aims at. We then aim at a fifth of the better peer's, by `precision`.
"""

import argparse
from collections.abc import Iterator

from benchmarks.common.environments import NESTED
from benchmarks.common.ours import load_compiled_code, timed_sample
from benchmarks.common.report import Row, wrong_answers
from calibration.evidence import ERRORS, SLACK, in_box
from testbed.evidence import BOXES

AIMED_AT = {"dynesty": 0.1, "nautilus": 0.01}
USUAL_PRECISION, MARGIN = 0.005, 0.9


def error_of(log_evidence: float, stated: float, truth: float) -> float:
    miss = abs(log_evidence - truth)
    return miss if miss > 2 * stated else stated


def race(name: str, seconds: float) -> Row:
    problem, peers = in_box(BOXES[name]()), []
    for peer, aim in AIMED_AT.items():
        found = NESTED.call("evidence.sample", peer, name, seconds)
        error = error_of(*found["evidence"], problem.log_evidence) if found["evidence"] else aim
        text = f"{peer} {error:.3f} in {'' if found['evidence'] else 'over '}{found['seconds']:.0f} s"
        print(f"  {name}: {text}")
        peers.append((error, found["seconds"], text))
    error, peer_seconds, _ = min(peers)
    load_compiled_code(problem.candidates, problem.data)
    watch, run = timed_sample(
        problem.candidates, problem.data, precision=min(USUAL_PRECISION, MARGIN * error / 5)
    )
    log, mcse = run.evidence.log[0], run.evidence.mcse[0]
    own = error_of(log, mcse, problem.log_evidence)
    fault = wrong_answers({"rjmcmc": abs(log - problem.log_evidence) <= ERRORS * mcse + SLACK})
    against = "; ".join(text for *_, text in peers)
    ours = f"{own:.4f} in {watch.cpu:.1f} s{'' if watch.cpu <= peer_seconds else ', which is longer'}"
    return Row(f"Evidence, {name}", ours, against, error / own, fault)


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks evidence", description=__doc__)
    parser.add_argument("--problem", action="append", choices=BOXES, help="repeatable; by default all")
    parser.add_argument("--seconds", type=float, default=300, help="CPU seconds that each peer may take")
    options = parser.parse_args(arguments)
    return (race(name, options.seconds) for name in options.problem or BOXES)
