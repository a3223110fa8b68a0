import re


class JobError(ValueError):
    """A job, a step or an input is wrong. Nothing has been written."""


class RunError(RuntimeError):
    """A run has failed, as when a file is damaged or a disk is full. Every rank raises it."""


class JobWarning(UserWarning):
    """A job has run, but may not have done what was meant."""


def without_place(message: str) -> str:
    """The lines of a job that this package has written mean nothing to a user."""
    return re.sub(r"\bjob(:\d+:\d+)?: ", "", message)
