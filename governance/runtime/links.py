"""The pages that a service or a tool can link to, as in `Link.MART.to(mart.pk)`. Only `portal` knows their URLs."""

from collections.abc import Callable
from enum import Enum, auto


class Link(Enum):
    """Beside each is what `to` takes."""

    CHAT = auto()  # optionally a thread's id
    WHY = auto()  # a metric request as JSON, the period that changed, and optionally the one to compare it with
    REQUESTS = auto()
    ALERTS = auto()
    UNSUBSCRIBE = auto()  # a signed token
    INVITATION = auto()  # a user's id, and the token that sets their password
    DOCUMENT = auto()  # a slug, or nothing for the list
    EXAMPLE = auto()  # its id, and optionally the key of the entity to apply it to
    INCIDENT = auto()  # its id
    BOARD = auto()  # its id
    MART = auto()  # its id
    PIPELINE = auto()  # its id
    SAVED_QUERY = auto()  # its id
    QUALITY = auto()  # a source's name
    LINEAGE = auto()  # the names of a source, a table and a column, which may be empty
    PERSONAL_COLUMNS = auto()  # a source's id
    NEW_SOURCE = auto()  # a name to suggest
    SEARCH = auto()  # a model, and the words to look for in its list
    EDIT = auto()  # a model and an id

    def to(self, *subject: object) -> str:
        """Return the page's path and query string."""
        return builders[self](*subject)


builders: dict[Link, Callable[..., str]] = {}  # `portal` fills it in at start-up
