"""Write loo.json and ensemble.json. Run `python -m tests.peers.make_r`, with loo and jsonlite in R."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.peers import inputs


def run(script, source, folder):
    subprocess.run(["Rscript", inputs.FOLDER / f"{script}.R", source, folder / "found.json"], check=True)
    text = (folder / "found.json").read_text()
    for theirs, ours in (('"NA"', "NaN"), ('"NaN"', "NaN"), ('"Inf"', "Infinity")):
        text = text.replace(theirs, ours)
    inputs.write_answers(script, json.loads(text))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        arrays, given = inputs.log_likelihoods(), Path(name) / "given.json"
        given.write_text(
            json.dumps({"arrays": arrays, "compared": inputs.COMPARED}, default=lambda a: a.tolist())
        )
        run("loo", given, Path(name))
        run("ensemble", inputs.EXAMPLES / "forecasts.csv", Path(name))
