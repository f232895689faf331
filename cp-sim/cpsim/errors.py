"""Failures that the command line reports as a message instead of a traceback.

A message names the cause and, where there is one, the fix.
"""


class CpsimError(Exception):
    """A failure that the user can act on."""

    exit_status = 1


class InputError(CpsimError):
    """A file, an option or a request is wrong, and nothing was started."""

    exit_status = 2


class RunError(CpsimError):
    """A build, a run or a check failed."""


class UntrustedError(CpsimError):
    """A measurement ran to its end, but its figures cannot be trusted."""

    exit_status = 3
