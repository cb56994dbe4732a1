"""Finds the objects that a file names."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.models import Column, Source, Table
from catalog.text.normalize import compose
from governance.curation.registry import rule_for

T = TypeVar("T")


def fold(name: str) -> str:
    return compose(name).casefold()


class Index(Generic[T]):
    """Things by name. The exact spelling wins; otherwise case is ignored, if that leaves only one."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._named: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for name, thing in named:
            self.add(name, thing)

    def add(self, name: str, thing: T) -> T:
        self._named[fold(name)].append((name, thing))
        return thing

    def count(self, name: str) -> int:
        return len(self._named.get(fold(name), []))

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


class Lookup:
    """Names within these sources. Any other source reads as a misspelt one."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = Index((source.name, source) for source in sources)
        self._tables: dict[Source, Index[Table]] = {}

    def table(self, source: Source, name: str, key: str) -> Table:
        if source not in self._tables:
            present = source.tables.filter(present=True)
            self._tables[source] = Index((name, table) for table in present for name in spellings(table))
        return self._tables[source].get(name, key)

    def named(self, model: Any, source: Source, name: str, key: str) -> Any:
        if model is Table:
            return self.table(source, name, key)
        found = model.objects.filter(**{rule_for(model).source: source})
        return Index((each.name, each) for each in found).get(name, key)


def spellings(table: Table) -> set[str]:
    return {table.short_name, f"{table.schema}.{table.name}"}


def columns_of(table: Table) -> Index[Column]:
    return Index((column.name, column) for column in table.columns.filter(present=True))
