"""Kills, a full disk, flipped bits and truncations: none may lose a checkpoint or alter a result."""

import argparse
import multiprocessing
import os
import resource
import signal
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rjmcmc
from benchmarks.common.kinds import DATA, KINDS, contents
from benchmarks.common.report import Row
from rjmcmc.errors import ArchiveError, RjmcmcError

SWEEPS = {"polynomial": 400_000, "mixture": 30_000, "components": 6000}
FORK = multiprocessing.get_context("fork")  # so that each victim starts with its code loaded
SECONDS_TO_HANG = 60


def options(kind):
    return {"seed": 1, "chains": 2, "draws": 50, "sweeps": SWEEPS.get(kind, 40_000)}


def carry_on(kind, path):
    spacing = {"checkpoint_seconds": 0.01, "jobs": 1}
    if path.exists():
        return rjmcmc.resume(path, models=KINDS[kind], **spacing)
    return rjmcmc.sample(KINDS[kind], DATA, output=path, **options(kind), **spacing)


def kills(folder, count, rng, kinds=tuple(KINDS)):
    """Kill runs at random moments and resume them until they finish."""
    tally, unbroken = Counter(), {}
    while tally["kills"] < count:
        kind = kinds[tally["runs"] % len(kinds)]
        path, reached = folder / f"{kind}.h5", -1
        if kind not in unbroken:
            unbroken[kind] = contents(rjmcmc.sample(KINDS[kind], DATA, **options(kind)))
        path.unlink(missing_ok=True)
        for attempt in range(1000):
            victim = FORK.Process(target=carry_on, args=(kind, path))
            victim.start()
            victim.join(rng.uniform(0, 0.4) * (1 + attempt / 4))
            if victim.exitcode is None:
                os.kill(victim.pid, rng.choice([signal.SIGKILL, signal.SIGTERM]))
                victim.join()
            if victim.exitcode >= 0:
                break
            tally["kills"] += 1
            if path.exists() or reached >= 0:
                sweeps = rjmcmc.load(path).sweeps  # raises if the checkpoint is gone or not whole
                tally["lost"] += sweeps < reached
                tally["resumed with draws"] += sweeps > 0
                reached = sweeps
        tally["runs"] += 1
        tally["different"] += victim.exitcode != 0 or contents(rjmcmc.load(path)) != unbroken[kind]
    return tally


def _under_a_size_limit(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size // 2,) * 2)
    try:
        rjmcmc.resume(path, sweeps=5000)
    except RjmcmcError:
        os._exit(7)


def full_disk(folder):
    path = folder / "full.h5"
    rjmcmc.sample(KINDS["polynomial"], DATA, output=path, seed=1, sweeps=500)
    before, victim = path.read_bytes(), FORK.Process(target=_under_a_size_limit, args=(path,))
    victim.start()
    victim.join()
    intact = victim.exitcode == 7 and path.read_bytes() == before and not list(folder.glob(".full*"))
    return Counter({"limits hit": 1, "lost": not intact or rjmcmc.resume(path, sweeps=5000).sweeps != 20_000})


def _read(path, expected):
    try:
        os._exit(0 if contents(rjmcmc.load(path)) == expected else 3)
    except ArchiveError:
        os._exit(2)


def damage(folder, flips, truncations, rng):
    """Read damaged copies, each in a process of its own in case it hangs or crashes."""
    path, copy, tally = folder / "whole.h5", folder / "damaged.h5", Counter()
    rjmcmc.sample(KINDS["regression"], DATA, output=path, seed=1, chains=2, draws=20, sweeps=100)
    whole, expected = path.read_bytes(), contents(rjmcmc.load(path))
    for trial in range(flips + truncations):
        damaged, place = bytearray(whole), rng.integers(len(whole))
        damaged[place] ^= 1 << rng.integers(8)
        copy.write_bytes(damaged if trial < flips else whole[:place])
        reader = FORK.Process(target=_read, args=(copy, expected))
        reader.start()
        reader.join(SECONDS_TO_HANG)
        tally[
            {0: "harmless", 2: "refused", 3: "different", None: "hung"}.get(reader.exitcode, "crashed")
        ] += 1
        reader.kill()
    return tally


def faults(tally):
    return sum(tally[key] for key in ("lost", "different", "hung", "crashed"))


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks stress", description=__doc__)
    for name, default in (("kills", 300), ("flips", 500), ("truncations", 100), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    chosen = parser.parse_args(arguments)
    rng = np.random.default_rng(chosen.seed)
    with tempfile.TemporaryDirectory() as name:
        for label, check in {
            "Flipped bits and truncations": lambda folder: damage(
                folder, chosen.flips, chosen.truncations, rng
            ),
            "A file-size limit": full_disk,
            "Kills, then `resume`": lambda folder: kills(folder, chosen.kills, rng, chosen.kinds),
        }.items():
            tally = check(Path(name))
            counts = ", ".join(f"{int(count)} {outcome!r}" for outcome, count in tally.items())
            yield Row(label, counts, fault=f"{faults(tally)} faults" if faults(tally) else "")
