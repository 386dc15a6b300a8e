"""Write one small archive of each kind at the current format version, with what it scores.

Run as `python -m tests.storage.archives.make` when the format version rises. Older folders stay as they are.
"""

import json
from pathlib import Path

import rjmcmc
from rjmcmc.storage.schema import FORMAT_VERSION
from testbed.kinds import DATA, KINDS

KEYS = ("name", "probability", "lppd", "p_waic", "loss")
ARCHIVED = KINDS | {
    "mixed": rjmcmc.Regression("y ~ x + (1 | g)", "y ~ x + (x | g)", family=["normal", "student"]),
    "mixed_subsets": rjmcmc.Subsets("y ~ x + z + (1 | g)"),
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"version_{FORMAT_VERSION}")
    folder.mkdir()
    expected = {}
    for kind, candidates in ARCHIVED.items():
        options = {"seed": 1, "chains": 2, "draws": 20, "sweeps": 100}
        data = DATA | {"g": list("abcdef" * 4)}
        run = rjmcmc.sample(candidates, data, output=folder / f"{kind}.h5", **options)
        expected[kind] = [{key: row[key] for key in KEYS} for row in rjmcmc.score(run, refits=0).rows]
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
