"""Run the calibration suite, print its tables in Markdown, and exit with 1 if any row fails."""

import argparse
import os
import sys
import time


def main() -> None:
    # Set before NumPy loads: idle BLAS threads spin, and would slow the other workers.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    from calibration.parts import PARTS, Plan

    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--case", action="append", help="a name, or a pattern such as 'mixture*'; repeatable")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the numbers of data sets and seeds"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes; by default one a core")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS) or not (options.scale > 0 and options.jobs > 0 <= options.seed):
        parser.error(
            f"the parts are {', '.join(PARTS)}; scale and jobs are above 0, and the seed is not below"
        )

    plan, verdicts = Plan(options.case or ["*"], options.seed, options.scale, options.jobs), []
    for part in options.parts or PARTS:
        print(f"\n## {part}")
        began = time.monotonic(), sum(os.times()[:4])
        for cells, passed in PARTS[part](plan):
            if passed is None:
                print("\n| " + " | ".join(cells) + " | |\n" + "|---" * (len(cells) + 1) + "|")
            else:
                print("| " + " | ".join([*cells, "ok" if passed else "FAILED"]) + " |", flush=True)
                verdicts.append(passed)
        print(f"\n{time.monotonic() - began[0]:.0f} s, {sum(os.times()[:4]) - began[1]:.0f} CPU s")
    if not verdicts:
        parser.error(f"no case of these parts matches {', '.join(plan.patterns)}")
    print(f"\n{sum(verdicts)} of {len(verdicts)} rows passed.")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
