import ast
import sys
from pathlib import Path

import pytest

import rjmcmc
from rjmcmc.jit.cache import code_digest, read_entry, write_entry
from rjmcmc.jit.decorators import kernel, specialised
from rjmcmc.samplers.mixture.one_variable import normal_gibbs, state
from testbed.harms import CARS_FIT, command_line, run_apart

SCRIPT = """
from numba.core.event import install_recorder
from constants import RATE, Pair
from rjmcmc.jit.decorators import kernel

@kernel
def times(x):
    return RATE * x

@kernel
def twice(pair):
    return times(times(pair.first))

with install_recorder("numba:compile") as compiled:
    print(twice(Pair(first=1.0, second=0.0)), "compiled" if compiled.buffer else "loaded")
"""
CONSTANTS = "import collections; RATE = {}; Pair = collections.namedtuple('Pair', '{}')"
_FACTOR = 0


@pytest.fixture
def script(tmp_path):
    """Return a function that runs kernels in a new process, with a cache of their own."""

    def run(rate=2, fields="first second", cache=tmp_path / "cache", **options):
        (tmp_path / "constants.py").write_text(CONSTANTS.format(rate, fields))
        done = run_apart([sys.executable, "-B", tmp_path / "script.py"], NUMBA_CACHE_DIR=cache, **options)
        assert not done.stderr
        return done.stdout.strip()

    (tmp_path / "script.py").write_text(SCRIPT)
    return run


def test_kernels_work_when_the_cache_cannot_be_written(script, tmp_path):
    assert script(cache=tmp_path / "script.py" / "cache") == script(largest_file=100) == "4.0 compiled"
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".py"}


def test_a_damaged_cache_heals(script, tmp_path):
    script()
    for path in tmp_path.rglob("*.code"):
        path.write_bytes(path.read_bytes()[:500])
    assert [script(), script()] == ["4.0 compiled", "4.0 loaded"]


def test_every_truncation_and_flipped_byte_is_noticed(tmp_path):
    write_entry(path := tmp_path / "entry", b"machine code")
    whole = path.read_bytes()
    assert read_entry(path) == b"machine code"
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            assert read_entry(path) is None


def test_the_key_covers_what_is_imported_and_the_processor(script):
    assert script() == "4.0 compiled"
    assert script(rate=3) == "9.0 compiled"
    assert script(fields="second first") == "4.0 compiled"
    assert script(NUMBA_CPU_NAME="generic") == "4.0 compiled"
    assert script() == "4.0 loaded"


@pytest.mark.parametrize("module", [normal_gibbs, state])
def test_the_key_covers_the_mixtures_prior(module, monkeypatch):
    kernels = [value for value in vars(normal_gibbs).values() if hasattr(value, "py_func")]
    kernels += [value for value in vars(state).values() if hasattr(value, "py_func")]
    before = code_digest(kernels)
    monkeypatch.setattr(module, "BETA_RATE", 11.0)
    assert code_digest(kernels) != before


def test_running_without_the_compiler_is_refused_in_a_line():
    done = run_apart(command_line(*CARS_FIT), NUMBA_DISABLE_JIT=1)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "NUMBA_DISABLE_JIT" in done.stderr


def test_one_folder_imports_numbas_private_modules():
    def private_imports(path):
        nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        names = {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}
        return {name for name in names if name.startswith(("numba.core", "numba.np"))} - {"numba.core.event"}

    paths = Path(rjmcmc.__file__).parent.rglob("*.py")
    assert {path.parent.name for path in paths if private_imports(path)} == {"numba_private"}


@kernel
def scaled(x):
    return _FACTOR * x


def test_copies_with_other_constants_do_not_share_cached_code():
    assert [specialised(scaled, "same", _FACTOR=factor)(1.0) for factor in (2, 3)] == [2.0, 3.0]
