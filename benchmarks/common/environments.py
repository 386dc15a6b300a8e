"""The peers' environments. Each is installed when it is first used, and again if its packages change."""

import json
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from benchmarks.common.commands import ROOT, Failure, run

FOLDER = Path(os.environ.get("RJMCMC_PEERS") or ROOT / ".peers").resolve()


class Environment:
    def __init__(self, name: str, *packages: str):
        self.path, self.packages = FOLDER / name, packages

    def install(self) -> None:
        FOLDER.mkdir(parents=True, exist_ok=True)
        stamp, wanted = self.path / "installed.txt", " ".join(self.packages)
        with FileLock(f"{self.path}.lock"):  # another run may want the same peers
            if stamp.exists() and stamp.read_text() == wanted:
                return
            print(f"Installing {wanted} in {self.path}", flush=True)
            if self.path.exists():
                shutil.rmtree(self.path)
            self.create()
            stamp.write_text(wanted)

    def run(self, program: str, *arguments, **variables) -> str:
        self.install()
        programs = self.path / "bin"  # on the PATH, since NIMBLE calls this environment's compiler
        return run(programs / program, *arguments, PATH=f"{programs}:{os.environ['PATH']}", **variables)


class CondaForge(Environment):
    def create(self) -> None:
        if not shutil.which("micromamba"):
            raise Failure(
                f"micromamba is not on the PATH, and is needed for {', '.join(self.packages)} from "
                "conda-forge. Install it, or name only benchmarks that need no such peer."
            )
        only_conda_forge = "--override-channels", "--channel", "conda-forge"
        run("micromamba", "create", "--yes", "--prefix", self.path, *only_conda_forge, *self.packages)


class PyPI(Environment):
    def __init__(self, name: str, *packages: str, needs_python_3_12: bool = False):
        super().__init__(name, *packages)
        self.needs_newer_python = needs_python_3_12 and sys.version_info < (3, 12)

    def create(self) -> None:
        if self.needs_newer_python:
            PYTHON.run("python", "-m", "venv", self.path)
        else:
            run(sys.executable, "-m", "venv", self.path)
        run(self.path / "bin" / "python", "-m", "pip", "install", *self.packages)

    def call(self, function: str, *arguments):
        """Return what "module.function" of benchmarks/peers returns, from a process of its own."""
        command = "python", "-m", "benchmarks.peers", function, json.dumps(arguments, default=str)
        return json.loads(self.run(*command, **caches_in(self.path / "cache")).splitlines()[-1])


def caches_in(folder: Path) -> dict[str, str]:
    """Return the variables that say where rjmcmc, Numba and PyMC keep compiled code."""
    return {"NUMBA_CACHE_DIR": str(folder / "numba"), "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor"}


PYTHON = CondaForge("python", "python=3.12")
R = CondaForge("r", "r-nimble>=1.4", "jags>=4.3", "r-rjags", "r-loo>=2.8", "r-codetools")
MCLUST = CondaForge("mclust", "r-mclust")
MIXED_MODELS = CondaForge("mixed", "r-lme4", "r-rstanarm", "r-posterior")
MGCV = CondaForge("mgcv", "r-mgcv")
RBEAST = PyPI("rbeast", "Rbeast")
SAMPLERS = PyPI("samplers", "bayesbay>=0.4", "eryn>=1.2.6", "emcee>=3.1", "numba")
NESTED = PyPI("nested", "dynesty>=2.1", "nautilus-sampler>=1.0", "numba")
PYMC = PyPI("pymc", "pymc>=5.28", "nutpie>=0.16", needs_python_3_12=True)
# The last for arviz-plots 0.8, which Bambi imports.
BAMBI = PyPI("bambi", "bambi>=0.17", "nutpie>=0.16", "matplotlib<3.11")
# ArviZ uses Numba where it finds it.
ARVIZ_0 = PyPI("arviz-0", "arviz>=0.23,<1", "numba")
ARVIZ_1 = PyPI("arviz-1", "arviz>=1.3", "numba", needs_python_3_12=True)
