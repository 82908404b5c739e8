"""Expected errors. Each message is one line that names the cause and, where known, the remedy.

>>> str(ReadError(f"myq printed {excerpt('no licence')}; renew it"))
"myq printed 'no licence'; renew it"
"""

__all__ = [
    "JobmondError", "NotOffered", "ReadError", "ReadTimeout", "UsageError", "excerpt", "explain",
]  # fmt: skip


class JobmondError(Exception):
    """An error that a command reports in one line, without a traceback."""

    exit_code = 1


class UsageError(JobmondError):
    """Bad usage or configuration."""

    exit_code = 2


class ReadError(JobmondError):
    """A scheduler, a server or an input could not be read."""


class ReadTimeout(ReadError):
    """No answer in time. The daemon then asks less often, to let the scheduler recover."""


class NotOffered(ReadError):
    """The site lacks what a collector asks for. That is no fault, so nothing is logged."""


def explain(error: BaseException) -> str:
    """The cause in words: without "[Errno 2]", but with the type of an error nobody expected."""
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, (JobmondError, ValueError)):
        return str(error)
    return f"{type(error).__name__}: {error}"


def excerpt(text: str, length: int = 60) -> str:
    """The start of somebody else's text, quoted, for a message."""
    return repr(text if len(text) <= length else text[:length] + "...")
