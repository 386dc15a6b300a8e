"""Reading an archive. Its parts are checked against one another when it is used, by `open_run`."""

from rjmcmc.storage.reading import load

__all__ = ["load"]
