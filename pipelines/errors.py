"""Errors that are the user's to mend."""


class UserError(Exception):
    """A wrong setting, a missing file, an unreachable broker: the command line prints it with no traceback."""
