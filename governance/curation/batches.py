"""Lets the objects of one file name each other in any order: checks across objects wait until all are saved."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.core.exceptions import ValidationError
from django.db.models import Model

from catalog.errors import Invalid

Fault = tuple[Model, ValidationError]


class Checks(dict[Hashable, Callable[[], Iterable[Fault]]]):
    keep_faulty = False  # a definition that the source's data does not fit is saved, and taken out of use


_waiting: ContextVar[Checks | None] = ContextVar("waiting_checks", default=None)


def waiting() -> Checks | None:
    """A rule adds to these the checks that it puts off. Outside a batch there are none, and it checks at once."""
    return _waiting.get()


def _refuse(obj: Model, error: ValidationError) -> None:
    raise Invalid(f"{obj}: {' '.join(error.messages)}") from error


@contextmanager
def batch(report: Callable[[Model, ValidationError], None] = _refuse, *, keep_faulty: bool = False) -> Iterator[None]:
    """Use it inside the transaction. `report` gets each fault, with the saved or deleted object that caused it."""
    if waiting() is not None:
        yield
        return
    checks = Checks()
    checks.keep_faulty = keep_faulty
    token = _waiting.set(checks)
    try:
        yield
    finally:
        _waiting.reset(token)
    for check in checks.values():
        for obj, error in check():
            report(obj, error)
