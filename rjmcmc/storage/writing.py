"""Writing a run as an HDF5 file that ArviZ and xarray can also open."""

import io
import json
import math
import platform
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from os import PathLike
from typing import Any

import h5py
import numba
import numpy as np
from h5py import h5d, h5ds, h5p, h5s, h5t

from rjmcmc import __version__
from rjmcmc.records import Draws, Run, Visits
from rjmcmc.storage import schema
from rjmcmc.storage.atomic import replacing
from rjmcmc.storage.schema import CHECKSUM, DATASET, FORMAT_VERSION, MANIFEST, PACKED, STACKED, STATE

AXES = ("chain", "draw", "observation")
_CHUNK_VALUES = 2**17
_MOST_APART = 200  # arrays of one shape in a group: HDF5 labels their axes in quadratic time
_UTF_8_NAMES = h5p.create(h5p.LINK_CREATE)
_UTF_8_NAMES.set_char_encoding(h5t.CSET_UTF8)


def save(run: Run, output: str | PathLike[str], overwrite: bool = False) -> None:
    # Built in memory, because HDF5 crashes the process some time after a write of its own has failed.
    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        entries = _write(file, run)
        schema.check(entries)
        manifest = json.dumps(entries, allow_nan=False).encode()
        # Of fixed length, because damage to text of variable length can hang the reader.
        file.attrs[MANIFEST], file.attrs[CHECKSUM] = np.bytes_(manifest), zlib.crc32(manifest)
    with replacing(output, overwrite) as partial:
        partial.write_bytes(image.getbuffer())


def _write(file: h5py.File, run: Run) -> dict[str, Any]:
    """Write the arrays, and return the manifest."""
    rows, others = run.data.rows, dict(run.data.columns)
    response = Group(file, "observed_data", rows).put(run.response, others.pop(run.response), ["observation"])
    entries = Group(file, "constant_data", rows).put_all(others, ["observation"]) if others else {}
    columns = {name: entries.get(name, response) for name in run.data.columns}
    evidence, ladder = (
        own and {key: Group(file, name).put(key, values, ["model"]) for key, values in vars(own).items()}
        for name, own in (("evidence", run.evidence), ("ladder", run.ladder))
    )
    constants = {
        name: Group(file, "constants").put(name, value, []) if np.ndim(value) else repr(value)
        for name, value in run.data.constants.items()
    }
    versions = {"rjmcmc": __version__, "numpy": np.__version__, "numba": numba.__version__}
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions | {"python": platform.python_version()},
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "candidates": run.candidates,
        "names": run.names,
        "response": run.response,
        "settings": asdict(run.settings),
        "data": {
            "columns": columns,
            "rows": {DATASET: "/observed_data/observation"},
            "dropped": run.data.dropped,
            "notes": run.data.notes,
            "levels": run.data.levels,
            "kinds": run.data.kinds,
            "options": run.data.options,
            "constants": constants,
        },
        "posterior": run.posterior and _draws(file, run, run.posterior, ""),
        "within": {str(model): _draws(file, run, draws, f"_{model}") for model, draws in run.within.items()},
        "visits": _visits(file, "visits", run.visits),
        "balanced": run.balanced and _visits(file, "balanced_visits", run.balanced),
        "evidence": evidence,
        "ladder": ladder,
        "modes": [mode._asdict() for mode in run.modes],
        "tallies": None
        if run.tallies is None
        else Group(file, "visits").put("tallies", run.tallies, ["chain", "batch"]),
        "finished": run.finished,
        "notes": [note._asdict() for note in run.notes],
        "failures": run.failures,
        "state": _state(file, {"tuning": None, "due": [], "chain_groups": None} | run.state),
    }


def _draws(file: h5py.File, run: Run, draws: Draws, suffix: str) -> dict[str, Any]:
    group = Group(file, "posterior" + suffix)
    entry: dict[str, Any] = {
        "facts": draws.facts,
        "conflicts": draws.conflicts,
        "log_likelihood": None,
        "outputs": [
            Group(file, "outputs" + suffix, run.data.rows).put(
                f"output_{j}", values, AXES[: 2 + (values.shape[2] > 1)]
            )
            for j, values in enumerate(draws.outputs)
        ],
        "model": group.put("model", draws.model, AXES[:2]),
        "variables": group.put_all(draws.variables, AXES[:2]),
    }
    if draws.log_likelihood is not None:
        pointwise = Group(file, "log_likelihood" + suffix, run.data.rows)
        entry["log_likelihood"] = pointwise.put(run.response, draws.log_likelihood, AXES)
    return entry


def _visits(file: h5py.File, name: str, visits: Visits) -> dict[str, Any]:
    group = Group(file, name)
    return {
        "counts": group.put("counts", visits.counts, ["chain", "batch", "model"]),
        "log_prior": group.put("log_prior", visits.log_prior, ["model"]),
    }


def _state(file: h5py.File, state: dict[str, Any]) -> Any:
    """Pack the chains' many small arrays into one dataset, which is far quicker to write and to open."""
    pieces, filled = [np.zeros(1)], 1

    def pack(value: Any) -> Any:
        nonlocal filled
        if isinstance(value, np.ndarray):
            pieces.append(value.ravel())
            filled += value.size
            return {PACKED: [filled - value.size, value.shape, value.dtype.name]}
        if isinstance(value, dict):
            return {key: pack(item) for key, item in value.items()}
        return [pack(item) for item in value] if isinstance(value, list | tuple) else value

    packed = pack(state)
    group, name = STATE.split("/")
    # As a square, since a vector's dimension scale would be as large as itself.
    side = math.isqrt(filled) + 1
    square = np.concatenate([*pieces, np.zeros(side**2 - filled)]).reshape(side, side)
    Group(file, group).put(name, square, [])
    return packed


class Group:
    """A flat group in which every axis has a dimension scale, as netCDF readers require.

    It calls h5py's low-level API, since the high-level one takes longer than a small fit's sampling.
    """

    def __init__(self, file: h5py.File, name: str, observations: np.ndarray | None = None) -> None:
        self.group, self.path, self.observations = file.require_group(name).id, f"/{name}/", observations
        self._scales: dict[str, h5d.DatasetID] = {}

    def put(self, label: str, values: np.ndarray, axes: Sequence[str]) -> dict[str, str]:
        """Write an array whose first axes have these names, and return its entry in the manifest."""
        name = self._name(label)
        dataset = self._labelled(name, values.shape, values.dtype, axes)
        dataset.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values))
        return {DATASET: self.path + name}

    def put_all(self, arrays: Mapping[str, np.ndarray], axes: Sequence[str]) -> dict[str, Any]:
        """Of very many that have only these axes, stack in one dataset all but those with fewest zeros."""
        plain = [label for label, values in arrays.items() if values.ndim == len(axes)]
        if len(plain) > _MOST_APART:
            plain.sort(key=lambda label: -np.count_nonzero(arrays[label]))
        places = {label: place for place, label in enumerate(plain[_MOST_APART:])}
        apart = {label: self.put(label, own, axes) for label, own in arrays.items() if label not in places}
        if not places:
            return apart
        path = self.put("others", np.stack([arrays[label] for label in places], axis=-1), axes)
        return {label: apart.get(label) or {STACKED: [path[DATASET], places[label]]} for label in arrays}

    def reserve(
        self, label: str, shape: tuple[int, ...], dtype: np.dtype, axes: Sequence[str], width: int = 0
    ) -> h5py.Dataset:
        """Make a dataset for the caller to fill, in chunks of `width` along the last axis if given."""
        return h5py.Dataset(self._labelled(self._name(label), shape, dtype, axes, width))

    def _name(self, label: str) -> str:
        name = re.sub(r"[^\w.\-]", "_", label)[:100].lstrip(".") or "_"
        while self.group.links.exists(name.encode()) or name in AXES or re.search(r"_dim_\d+$", name):
            name += "_"
        return name

    def _labelled(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype, axes: Sequence[str], width: int = 0
    ) -> h5d.DatasetID:
        dataset = self._dataset(name, shape, dtype, width)
        for j, length in enumerate(shape):
            axis = axes[j] if j < len(axes) else f"{name}_dim_{j - len(axes)}"
            if axis not in self._scales:
                self._scales[axis] = self._scale(axis, length)
            h5ds.attach_scale(dataset, self._scales[axis], j)
        return dataset

    def _scale(self, axis: str, length: int) -> h5d.DatasetID:
        if self.group.links.exists(axis.encode()):
            return h5d.open(self.group, axis.encode())
        labels = self.observations if axis == "observation" else None
        scale = self._dataset(axis, (length,), np.dtype(np.int64))
        scale.write(h5s.ALL, h5s.ALL, np.arange(length) if labels is None else np.ascontiguousarray(labels))
        h5ds.set_scale(scale, axis.encode())
        return scale

    def _dataset(self, name: str, shape: tuple[int, ...], dtype: np.dtype, width: int = 0) -> h5d.DatasetID:
        # Equal chunks along the last axis, so that some observations can be read without the rest.
        pieces, layout = -(-math.prod(shape) // _CHUNK_VALUES), h5p.create(h5p.DATASET_CREATE)
        layout.set_chunk((*shape[:-1], width or -(-shape[-1] // pieces)))
        layout.set_fletcher32()
        layout.set_obj_track_times(False)
        kind, space = h5t.py_create(dtype, logical=True), h5s.create_simple(shape)
        return h5d.create(self.group, name.encode(), kind, space, dcpl=layout, lcpl=_UTF_8_NAMES)
