"""Finds what a file names, and says where in the file a fault lies."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Generic, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.utils.translation import gettext as _

from catalog.errors import Invalid, StewardError

T = TypeVar("T")
_KEY_OF_FIELD = {
    "username": "name",
    "subject": "sso_subject",
    "is_active": "active",
    "expires_at": "expires",
    NON_FIELD_ERRORS: "",
}


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Index(Generic[T]):
    """Things by name. The exact spelling wins; otherwise case is ignored, if that leaves only one."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._named: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for name, thing in named:
            self.add(name, thing)

    def add(self, name: str, thing: T) -> T:
        self._named[fold(name)].append((name, thing))
        return thing

    def find(self, name: str, key: str) -> T | None:
        """`key` is the key of the file that holds the name: a fault is reported there."""
        alike = self._named.get(fold(name), [])
        found = [pair for pair in alike if pair[0] == name] or alike
        if len(found) > 1:
            message = _("%(name)s could be any of: %(names)s. Spell it exactly.")
            raise ValidationError({key: message % {"name": name, "names": ", ".join(pair[0] for pair in found)}})
        return found[0][1] if found else None

    def get(self, name: str, key: str) -> T:
        if (thing := self.find(name, key)) is not None:
            return thing
        if near := get_close_matches(fold(name), self._named, n=1):
            message = _("%(name)s was not found. Did you mean %(near)s?")
            raise ValidationError({key: message % {"name": name, "near": self._named[near[0]][0][0]}})
        raise ValidationError({key: _("%(name)s was not found. Check the spelling.") % {"name": name}})


@contextmanager
def at(place: str) -> Iterator[None]:
    """Report what goes wrong inside as `Invalid`, with its place in the file, such as `grants[2].hide`."""
    try:
        yield
    except ValidationError as error:
        faults = ValidationError(error.update_error_dict({})).message_dict
        lines = [
            f"{'.'.join(filter(None, [place, _KEY_OF_FIELD.get(field, field)]))}: {' '.join(messages)}"
            for field, messages in faults.items()
        ]
        raise Invalid("\n".join(lines)) from None
    except StewardError as error:
        raise Invalid(f"{place}: {error.message}", code=error.code) from None
