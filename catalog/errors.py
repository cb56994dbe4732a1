"""Errors that a person or a model reads. Programs match `code`, and entry points choose a status by class."""


class StewardError(Exception):
    code = "error"
    audited = False  # set by whoever records it, so that an entry point does not record it again

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code


class Invalid(StewardError):
    """The input is malformed or past a limit."""

    code = "invalid"


class Refused(StewardError):
    """Well-formed, but not allowed."""

    code = "forbidden"


class NotFound(StewardError):
    """It does not exist or belongs to someone else; the two look the same."""

    code = "not_found"


class Conflict(StewardError):
    """The thing is not in a state that allows this."""

    code = "conflict"


class QueryFailed(StewardError):
    """The SQL does not parse, or the engine complained about it."""

    code = "query_error"


class DataError(QueryFailed):
    """The SQL was valid and failed on a stored value, which the message may quote."""

    def __init__(self, message: str, *, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind  # the engine's name for this class of error, which quotes nothing


class TooMany(StewardError):
    """A limit on use has been reached, for now."""

    code = "rate_limited"

    def __init__(self, message: str, *, retry_after: int, code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after  # seconds


class Unavailable(StewardError):
    """A source or a model could not be used."""

    code = "source_unavailable"


class TimedOut(StewardError):
    """A source or a model took too long."""

    code = "query_timeout"


class Cancelled(StewardError):
    code = "cancelled"
