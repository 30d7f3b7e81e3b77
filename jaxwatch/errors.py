"""Errors that users see as one message, without a traceback."""


class JaxwatchError(Exception):
    """The command cannot go on. The message names the cause and the fix."""


class BrokenRevision(Exception):
    """One revision cannot be installed or imported, and trying again would not help."""
