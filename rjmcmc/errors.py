"""Failures that users can mend. Each message names the thing and the way out."""


class RjmcmcError(Exception):
    """Base of the errors that the command line prints without a traceback."""


class InputError(RjmcmcError, ValueError):
    """A table, an option or an array cannot be used as given."""


class ModelError(InputError):
    """A candidate is defined wrongly, or cannot be fitted to these data."""


class ArchiveError(InputError):
    """A file cannot be read as an archive, or an archive cannot go where it was asked to."""
