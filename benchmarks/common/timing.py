"""The one stopwatch."""

import resource
import time


def cpu_seconds() -> float:
    """Count every thread, and finished children too: a compiler or a whole command may be one."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Stopwatch:
    """Times a `with` block, and then holds its `cpu` and `wall` seconds."""

    def __enter__(self):
        self._cpu, self._wall = cpu_seconds(), time.perf_counter()
        return self

    def __exit__(self, *_):
        self.cpu, self.wall = self.so_far(), time.perf_counter() - self._wall

    def so_far(self) -> float:
        return cpu_seconds() - self._cpu


def best_of(repeats: int, function, *arguments) -> tuple[float, object]:
    """Return the least CPU time of several calls, and the last one's answer."""
    seconds = []
    for _ in range(repeats):
        with Stopwatch() as watch:
            answer = function(*arguments)
        seconds.append(watch.cpu)
    return min(seconds), answer
