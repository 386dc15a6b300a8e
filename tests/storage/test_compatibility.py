"""Archives that earlier versions wrote must open, whole, for ever."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rjmcmc
from benchmarks.common.kinds import KINDS
from rjmcmc.storage.layout import FORMAT_VERSION

FOLDER = Path(__file__).with_name("archives")
ARCHIVES = sorted(FOLDER.glob("version_*/*.h5"))


def test_the_current_version_has_an_archive_of_every_kind():
    assert {path.stem for path in FOLDER.glob(f"version_{FORMAT_VERSION}/*.h5")} == set(KINDS)


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_archive_scores_as_it_did_and_can_be_used(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    for row, old in zip(rjmcmc.score(path, refits=0).rows, expected, strict=True):
        assert row["name"] == old.pop("name")
        np.testing.assert_allclose(
            *(np.array([each[key] for key in old], dtype=float) for each in (row, old)), rtol=1e-6
        )
    assert rjmcmc.summary(path).rows and rjmcmc.predict(path).rows
    if path.stem not in ("models", "components"):  # whose code is checked by this Python's bytecode
        assert rjmcmc.resume(shutil.copy(path, tmp_path), sweeps=150).sweeps == 300
