"""Adding what `score` found to an archive."""

import io
import itertools
import json
import shutil
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rjmcmc.arrays import IntArray
from rjmcmc.errors import ArchiveError
from rjmcmc.storage import schema
from rjmcmc.storage.atomic import replacing
from rjmcmc.storage.locking import claimed
from rjmcmc.storage.safe_hdf5 import DAMAGE
from rjmcmc.storage.writing import Group


def save_criteria(criteria: dict[str, Any], rows: IntArray, archive: str | PathLike[str]) -> None:
    """Replace the file whole, as a checkpoint does, so that a failure leaves it as it was."""
    schema.check_criteria(criteria)
    with claimed(archive, True) as require_lock:
        try:
            image = io.BytesIO()
            with Path(archive).open(
                "rb"
            ) as source:  # made from bytes, it would copy them all when written to
                shutil.copyfileobj(source, image)
            with h5py.File(image, "r+", libver=("v110", "v110")) as file:
                if schema.MANIFEST not in file.attrs:
                    raise ValueError("there is no manifest")
                _write(file, criteria, rows)
        except DAMAGE:
            raise ArchiveError(f"{archive} cannot be read as the archive of a run.") from None
        require_lock()
        with replacing(archive, True) as partial:
            partial.write_bytes(image.getbuffer())


def _write(file: h5py.File, criteria: dict[str, Any], rows: IntArray) -> None:
    if file.id.links.exists(schema.CRITERIA_GROUP.encode()):
        del file[schema.CRITERIA_GROUP]
    group, serials = Group(file, schema.CRITERIA_GROUP, rows), itertools.count()

    def stored(key: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return group.put(f"{key}_{next(serials)}", value, ["observation"])
        if not isinstance(value, dict):
            return value
        return {name: stored(name, item) for name, item in value.items()}

    text = json.dumps(stored("", criteria)).encode()
    file.attrs[schema.CRITERIA_ATTRIBUTE], file.attrs[schema.CRITERIA_CHECKSUM] = (
        np.bytes_(text),
        zlib.crc32(text),
    )
