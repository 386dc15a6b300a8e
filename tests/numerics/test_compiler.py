import os
import subprocess
import sys

from rjmcmc.numerics.compiler import kernel, specialised

SCRIPT = """
from rjmcmc.numerics.compiler import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def quadruple(x):
    return double(double(x))

print(quadruple(1.0), double(1.0))
"""
_FACTOR = 0


def test_kernels_work_when_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=environment, capture_output=True)
    assert done.stdout.split() == [b"4.0", b"2.0"]
    assert not list(tmp_path.rglob("*.nbc"))


@kernel
def scaled(x):
    return _FACTOR * x


def test_copies_with_other_constants_do_not_share_cached_code():
    assert [specialised(scaled, "same", _FACTOR=factor)(1.0) for factor in (2, 3)] == [2.0, 3.0]
