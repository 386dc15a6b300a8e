"""Running the joint test on the mutants."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from calibration import switch
from calibration.cases import CASES
from calibration.findings import Finding
from calibration.joint import joint_test
from calibration.mutation import Mutant, mutants, use_copy, write_copy


def mutant_pool(jobs: int) -> ProcessPoolExecutor:
    """Return workers to whom `rjmcmc` is the copy."""
    return ProcessPoolExecutor(jobs, get_context("spawn"), use_copy, (write_copy(),))


def teeth_test(name: str, seed: int = 0, scale: float = 1) -> dict[Mutant | None, Finding]:
    """In such a worker, test a case with no mutant on, then with each of its own, on the same data sets."""
    # Samplers are tuned with no mutant on, so only the move itself can be caught.
    case, found, samplers = CASES[name], {}, {}
    for mutant in [None, *(mutant for mutant in mutants() if mutant.case == name)]:
        switch.chosen.value = mutant.number if mutant else switch.NONE
        found[mutant] = joint_test(case, seed, scale, samplers if case.reuses_samplers else None)
    return found
