"""Writing one candidate as an ArviZ netCDF file, without holding all its pointwise values at once."""

import io
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

import h5py
import numpy as np

from rjmcmc import __version__
from rjmcmc.arrays import FloatArray
from rjmcmc.records import Run
from rjmcmc.storage.atomic import replacing
from rjmcmc.storage.writing import AXES, Group


def save_candidate(
    run: Run,
    model: int,
    parameters: Mapping[str, np.ndarray],
    observed: FloatArray,
    log_likelihood: Iterable[FloatArray],
    output: str | PathLike[str],
    overwrite: bool,
) -> None:
    """`log_likelihood` yields (chain, draw, observation) blocks of consecutive observations."""
    rows = run.data.rows
    with (
        replacing(output, overwrite) as partial,
        _Sink(partial, "x+") as sink,
        h5py.File(sink, "w", libver=("v110", "v110")) as file,
    ):
        posterior = Group(file, "posterior")
        file["posterior"].attrs.update(
            model=run.names[model], inference_library="rjmcmc", inference_library_version=__version__
        )
        for label, values in parameters.items():
            dataset = posterior.reserve(label, values.shape, values.dtype, AXES[:2])
            dataset[...], dataset.attrs["long_name"] = values, label
        Group(file, "observed_data", rows).put(run.response, observed, AXES[2:])

        shape, start = (*run.within[model].model.shape, len(rows)), 0
        for block in log_likelihood:
            if start == 0:  # a chunk for each block, so that none is written twice
                group = Group(file, "log_likelihood", rows)
                pointwise = group.reserve(run.response, shape, block.dtype, AXES, block.shape[2])
            pointwise[:, :, start : start + block.shape[2]] = block
            start += block.shape[2]
            if sink.failure:
                break


class _Sink(io.FileIO):
    """A file that reports a failed write only on closing, since HDF5 crashes some time after seeing one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = left = memoryview(data).cast("B")
        while left and not self.failure:
            left = left[self._attempt(super().write, left) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return self._attempt(super().truncate, size)

    def __exit__(self, *raised: Any) -> None:
        self.close()
        if self.failure:
            raise self.failure

    def _attempt(self, action: Callable[[Any], int], argument: Any) -> int:
        try:
            return action(argument)
        except OSError as error:
            self.failure = self.failure or error
            return 0
