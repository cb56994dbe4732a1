"""What the exporters of all sections share."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from catalog.fields import Level
from catalog.models import Table
from governance import curation
from portal.transfer.workspace.lookup import fold

M = TypeVar("M", bound=Model)
Entry = dict[str, Any]


class Export:
    """Gathers the notes for whoever runs the export."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def leave_out(self, obj: Model, reason: str) -> None:
        message = _("Left out: %(kind)s %(name)s. %(reason)s")
        self.notes.append(message % {"kind": obj._meta.verbose_name, "name": obj, "reason": reason})

    def sound(self, objects: Iterable[M], key: Callable[[M], Hashable] = lambda obj: obj.pk) -> Iterator[M]:
        """Yield those that a file can hold. One that a sync has broken, say, would fail the whole file."""
        objects = list(objects)
        namesakes = Counter(map(key, objects))
        for obj in objects:
            try:
                if namesakes[key(obj)] > 1:
                    raise ValidationError(_("Another has the same name. Rename one."))
                copy(obj).clean()
                if validate := curation.rule_for(obj._meta.model).validate:
                    validate(copy(obj), obj)
            except ValidationError as error:
                self.leave_out(obj, " ".join(error.messages))
            else:
                yield obj


def filled(**values: Any) -> Entry:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def place(table: Table) -> Entry:
    return {"source": table.source.name, "table": table.short_name}


def level_name(level: int | None) -> str | None:
    return None if level is None else Level(level).name.lower()


def name_in_source(obj: Any) -> Hashable:
    return obj.source, fold(obj.name)
