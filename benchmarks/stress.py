"""Kills, interrupts, full disks and damaged files: none may lose work or alter a result."""

import argparse
import multiprocessing
import os
import resource
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import cache, partial
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import numpy as np

import rjmcmc
from benchmarks.common.report import Row
from rjmcmc.errors import ArchiveError, RjmcmcError
from rjmcmc.inference.chain import Chain
from testbed.harms import CARS_FIT, command_line, node_without_flock, run_apart
from testbed.kinds import DATA, KINDS, contents

SWEEPS = {"polynomial": 400_000, "mixture": 30_000, "components": 6000}
FORK = multiprocessing.get_context("fork")  # so that each victim starts with its code loaded
SECONDS_TO_HANG = 60


def options(kind):
    return {"seed": 1, "chains": 2, "draws": 50, "sweeps": SWEEPS.get(kind, 40_000)}


@cache
def unbroken(kind):
    return contents(rjmcmc.sample(KINDS[kind], DATA, **options(kind)))


def carry_on(kind, path):
    spacing = {"checkpoint_seconds": 0.01, "jobs": 1}
    if path.exists():
        return rjmcmc.resume(path, models=KINDS[kind], **spacing)
    return rjmcmc.sample(KINDS[kind], DATA, output=path, **options(kind), **spacing)


def kills(folder, count, rng, kinds=tuple(KINDS)):
    """Kill runs at random moments and resume them until they finish."""
    tally = Counter()
    while tally["kills"] < count:
        kind = kinds[tally["runs"] % len(kinds)]
        path, reached = folder / f"{kind}.h5", -1
        expected = unbroken(kind)
        path.unlink(missing_ok=True)
        for attempt in range(1000):
            victim = FORK.Process(target=carry_on, args=(kind, path))
            victim.start()
            victim.join(rng.uniform(0, 0.4) * (1 + attempt / 4))
            if victim.exitcode is None:
                victim.kill()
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
        tally["different"] += victim.exitcode != 0 or contents(rjmcmc.load(path)) != expected
    return tally


def _counted_fit(kind, path, made, settings):
    """Fit, and keep in `made` the most sweeps that any chain has reached."""
    advance = Chain.advance

    def counted(chain, *arguments):
        advance(chain, *arguments)
        made.value = max(made.value, chain.sweeps)
        return chain

    with patch.object(Chain, "advance", counted), redirect_stderr(StringIO()):
        rjmcmc.sample(KINDS[kind], DATA, output=path, jobs=1, **options(kind), **settings)


def _stop_a_fit(kind, path, number, rng, **settings):
    """Signal a fit while it samples. Return the sweeps it had made by then, or None if it had ended."""
    unbroken(kind)  # which loads its code
    made = FORK.RawValue("q", 0)
    victim = FORK.Process(target=_quietly, args=(_counted_fit, kind, path, made, settings))
    victim.start()
    while victim.is_alive() and not made.value:
        time.sleep(0.001)
    victim.join(rng.uniform(0, 0.05))
    sweeps = made.value
    if victim.is_alive():
        os.kill(victim.pid, number)
    victim.join()
    return None if victim.exitcode == 0 else sweeps


def _quietly(function, *arguments):
    try:
        function(*arguments)
    except KeyboardInterrupt:
        os._exit(130)


def _resumes_unbroken(kind, path):
    with redirect_stderr(StringIO()):
        rjmcmc.resume(path, models=KINDS[kind])
    return contents(rjmcmc.load(path)) == unbroken(kind)


def interrupts(folder, count, rng, kinds):
    """Send SIGINT or SIGTERM long before the first checkpoint is due."""
    tally, path = Counter(), folder / "interrupted.h5"
    while tally["interrupts"] < count:
        kind = kinds[tally["interrupts"] % len(kinds)]
        path.unlink(missing_ok=True)
        if made := _stop_a_fit(kind, path, rng.choice([signal.SIGINT, signal.SIGTERM]), rng):
            groups = rjmcmc.load(path).state.get("chain_groups", {})
            tally["interrupts"] += 1
            tally["lost"] += not any(chain["sweeps"] >= made for group in groups.values() for chain in group)
            tally["different"] += not _resumes_unbroken(kind, path)
    return tally


def overwrites(folder, count, rng, kinds):
    """Stop a run that is to replace a finished archive, which must stay until `resume` ends the new one."""
    tally, path = Counter(), folder / "replaced.h5"
    while tally["stops"] < count:
        kind = kinds[tally["stops"] % len(kinds)]
        rjmcmc.sample(KINDS["polynomial"], DATA, output=path, overwrite=True, seed=2, sweeps=100)
        old, number = path.read_bytes(), rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
        if _stop_a_fit(kind, path, number, rng, overwrite=True, checkpoint_seconds=0.01):
            tally["stops"] += 1
            tally["lost"] += path.read_bytes() != old and contents(rjmcmc.load(path)) != unbroken(kind)
            tally["different"] += not _resumes_unbroken(kind, path)
    return tally


def no_flock(folder, rng):
    """Kill a run on one machine and resume it on another, where a lock is only a marker file."""
    path = folder / "requeued.h5"
    with node_without_flock("first"):
        while not _stop_a_fit("mixture", path, signal.SIGKILL, rng):
            path.unlink()
    with node_without_flock("second"):
        try:
            return Counter({"kills": 1, "different": not _resumes_unbroken("mixture", path)})
        except ArchiveError:
            return Counter({"kills": 1, "blocked": 1})


def closed_schedulers(folder, count, rng):
    """Close a Dask cluster under a run, which must say so and save what it has."""
    from distributed import Client, LocalCluster

    tally, path = Counter(), folder / "orphaned.h5"
    local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "silence_logs": 50}
    for _ in range(count):
        path.unlink(missing_ok=True)
        with LocalCluster(**local) as cluster, Client(cluster, set_as_default=False) as client:
            closer = threading.Timer(rng.uniform(4, 6), cluster.close)
            closer.start()
            try:
                with redirect_stderr(StringIO()):
                    rjmcmc.sample(KINDS["mixture"], DATA, output=path, sweeps=10**9, executor=client)
            except Exception as error:
                tally["closed"] += 1
                tally["crashed"] += not isinstance(error, RjmcmcError)
            closer.join()
        tally["lost"] += not (path.exists() and "chain_groups" in rjmcmc.load(path).state)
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


def failed_output(folder, count, rng):
    """Fill the disk under a fit's archive, or under its standard output, and give it a narrow encoding."""
    fit, path, tally = command_line(*CARS_FIT), folder / "printed.txt", Counter()
    whole = run_apart(fit).stdout
    for trial in range(count):
        done = run_apart([*fit, "-o", folder / f"unsaved-{trial}.h5"], largest_file=rng.integers(10**6))
        tally["archives"] += 1
        tally["lost"] += (done.returncode, done.stdout) != (1, whole)
        with path.open("w") as file:
            unbuffered = "1" if trial % 2 else ""
            done = run_apart(fit, rng.integers(len(whole)), file, PYTHONUNBUFFERED=unbuffered)
        tally["outputs"] += 1
        tally["lost"] += done.returncode == 0
        tally["crashed"] += "Traceback" in done.stderr
    for encoding in ("cp1252", "cp437", "cp932"):
        done = run_apart(fit, PYTHONIOENCODING=encoding)
        tally["encodings"] += 1
        tally["crashed"] += done.returncode != 0
    return tally


def damaged_cache(folder, count, rng):
    """Damage a fifth of the compiled code. The next fit must be right, and the one after must not compile."""
    fit = partial(run_apart, command_line(*CARS_FIT), NUMBA_CACHE_DIR=folder / "cache")
    unwritten, expected = fit(largest_file=1000), fit().stdout
    tally = Counter({"failed writes": 1, "crashed": unwritten.stdout != expected})
    for _ in range(count):
        files = sorted((folder / "cache").rglob("*.code"))
        for path in rng.choice(files, len(files) // 5, replace=False):
            content = bytearray(path.read_bytes())
            place = rng.integers(len(content))
            content[place] ^= 1 << rng.integers(8)
            path.write_bytes(content if rng.random() < 0.5 else content[: place + 1])
            tally["files"] += 1
        first, second = fit(), fit()
        tally["runs"] += 1
        tally["recompiled"] += "Compiling" in first.stderr
        tally["crashed"] += first.returncode != 0
        tally["different"] += first.returncode == 0 and first.stdout != expected
        tally["unhealed"] += second.stdout != expected or "Compiling" in second.stderr
    return tally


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
    return sum(tally[key] for key in ("lost", "different", "hung", "crashed", "blocked", "unhealed"))


def main(arguments: list[str]) -> Iterator[Row]:
    harms = {
        "damage": lambda folder: damage(folder, chosen.flips, chosen.truncations, rng),
        "full-disk": full_disk,
        "kills": lambda folder: kills(folder, chosen.kills, rng, chosen.kinds),
        "interrupts": lambda folder: interrupts(folder, chosen.interrupts, rng, chosen.kinds),
        "overwrites": lambda folder: overwrites(folder, chosen.interrupts, rng, chosen.kinds),
        "no-flock": lambda folder: no_flock(folder, rng),
        "output": lambda folder: failed_output(folder, chosen.repeats, rng),
        "cache": lambda folder: damaged_cache(folder, chosen.repeats, rng),
        "scheduler": lambda folder: closed_schedulers(folder, chosen.repeats, rng),  # last: it leaves threads
    }
    parser = argparse.ArgumentParser("python -m benchmarks stress", description=__doc__)
    counts = {"kills": 300, "interrupts": 70, "flips": 500, "truncations": 100, "repeats": 6, "seed": 0}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    parser.add_argument("--harms", nargs="+", default=list(harms), choices=list(harms))
    chosen = parser.parse_args(arguments)
    rng = np.random.default_rng(chosen.seed)
    for harm in chosen.harms:
        with tempfile.TemporaryDirectory() as name:
            tally = harms[harm](Path(name))
        outcomes = ", ".join(f"{int(count)} {outcome!r}" for outcome, count in tally.items())
        yield Row(harm, outcomes, fault=f"{faults(tally)} faults" if faults(tally) else "")
