"""Print a table of simulated stutter ratios. It says nothing about real DNA.

Copying a short tandem repeat now and then drops a repeat, which leaves a small peak beside the allele's own.
The ratio of their heights, `sr`, rises with the longest uninterrupted stretch of repeats, `lus`, along a
line for each locus. Its variance falls with the allele's `height`, and some peaks are far noisier.
"""

import argparse
import sys

import numpy as np
import pandas as pd

LOCI = "CSF1PO D10S1248 D12S391 D13S317 D16S539 D18S51 D19S433 D1S1656 D21S11 D22S1045 D2S1338 D2S441 D3S1358"
LOCI += " D8S1179 FGA vWA"
NOISY_SHARE, NOISY_SCALE, NU = 0.12, 2.5, 12


def simulate(profiles: int = 360, seed: int = 1) -> pd.DataFrame:
    rng, loci = np.random.default_rng(seed), np.array(LOCI.split())
    at_12, slope, sigma, usual_lus = (
        rng.uniform(low, high, len(loci))
        for low, high in [(0.05, 0.075), (0.005, 0.01), (0.2, 0.4), (11, 15)]
    )
    # A peak is left out where a neighbouring allele hides it.
    profile, locus = np.nonzero(rng.random((profiles, len(loci))) < 0.78)
    n = len(locus)
    lus = np.round(usual_lus[locus] + rng.normal(0, 1.8, n)).astype(int)
    height = np.round(200 + rng.lognormal(7.2, 0.8, profiles)[profile] * rng.lognormal(0, 0.3, n)).astype(int)
    scale = sigma[locus] / np.sqrt(height) * np.where(rng.random(n) < NOISY_SHARE, NOISY_SCALE, 1)
    ratio = at_12[locus] + slope[locus] * (lus - 12) + scale * rng.standard_t(NU, n)
    stutter = np.round(ratio * height).astype(int)
    columns = {"profile": profile + 1, "locus": loci[locus], "lus": lus, "height": height}
    table = pd.DataFrame(columns | {"stutter_height": stutter, "sr": np.round(stutter / height, 6)})
    return table[stutter >= 5]  # smaller peaks are lost in the baseline


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profiles", type=int, default=360)
    parser.add_argument("--seed", type=int, default=1)
    simulate(**vars(parser.parse_args())).to_csv(sys.stdout, index=False)
