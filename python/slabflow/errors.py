class JobError(ValueError):
    """A job, a step or an input is wrong. Nothing has been written."""


class RunError(RuntimeError):
    """A run has failed, as when a file is damaged or a disk is full. Every rank raises it."""


class JobWarning(UserWarning):
    """A job has run, but may not have done what was meant."""
