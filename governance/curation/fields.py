"""The parts of a declaration: a `Resource` lists a curated model's fields, and says how files name one of its rows.

Types, labels, choices and defaults come from the Django model. The declarations are in `resources.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from catalog.fields import Level
from catalog.models import Column, Source, Table
from catalog.text.normalize import tidy
from governance.curation.lookup import Lookup, columns_of

Entry = Mapping[str, Any]  # one object as a file holds it: plain values by key, with names for other objects


@dataclass(frozen=True)
class Field:
    """A plain value: a text, a list of names, a choice, a flag, a number or a date."""

    name: str
    headings: Sequence[str] = ()  # what else a spreadsheet may call it, besides its key and its label
    _: KW_ONLY
    alias: str = ""  # its key in files, if that is not its name
    keep: bool = False  # a workspace file that omits it keeps the stored value; otherwise the default comes back
    needed: bool = False  # required in files, although the model allows it to be empty
    read_only: bool = False  # as if the model said editable=False
    only_one: bool = False  # a flag that one object takes away from the others
    tidied: bool = False  # the model tidies its spacing, so a file's spelling is tidied before it is matched
    model: Any = None  # set by the `Resource`

    @property
    def key(self) -> str:
        return self.alias or self.name

    @property
    def path(self) -> str:
        """The ORM lookup from the model to the value."""
        return self.name

    @property
    def reads(self) -> set[str]:
        """The keys that `load` depends on, besides the source."""
        return {self.key}

    @cached_property
    def _steps(self) -> list[Any]:
        steps, model = [], self.model
        for name in self.path.split("__"):
            steps.append(model._meta.get_field(name))
            model = steps[-1].related_model
        return steps

    @property
    def model_field(self) -> Any:
        return self._steps[-1]

    @property
    def is_own(self) -> bool:
        """Whether it is a field of the model itself."""
        return self.path == self.name

    @property
    def writable(self) -> bool:
        return self.model_field.editable and not self.read_only

    @property
    def required(self) -> bool:
        return self.needed or not any(step.blank or step.has_default() for step in self._steps)

    @property
    def default(self) -> Any:
        return self.model_field.get_default()

    @property
    def is_level(self) -> bool:
        return self.model_field.choices == Level.choices

    @property
    def choices(self) -> dict[Any, Any]:
        """Each choice as files write it, with its label."""
        return {self.plain(value): label for value, label in self.model_field.choices or ()}

    def value(self, obj: Any) -> Any:
        for step in self._steps:
            obj = None if obj is None else getattr(obj, step.name)
        return obj

    def plain(self, value: Any) -> Any:
        """Return the value as JSON and YAML can hold it."""
        if self.is_level and value is not None:
            return Level(value).name.lower()
        return str(value) if isinstance(value, Decimal | date) else value

    def parse(self, plain: Any) -> Any:
        """The reverse of `plain`."""
        if self.is_level and isinstance(plain, str):
            return Level[plain.upper()]
        return tidy(plain) if self.tidied else self.model_field.to_python(plain)

    def dump(self, obj: Model) -> Any:
        return self.plain(self.value(obj))

    def load(self, lookup: Lookup, entry: Entry) -> Any:
        """Return the value that the entry gives, or raise `ValidationError`."""
        return self.parse(entry[self.key])


@dataclass(frozen=True, kw_only=True)
class Reference(Field):
    """A foreign key. REST gives an id; files give a name, which is looked up in the entry's `source`."""

    # `Reference("table", via="column")` is the column's table: a key that only says where to look for the column.
    via: str = ""
    within: str = "table"  # for a column, the key that names its table. If that is empty, `table` does.
    same_as: str = ""  # an export omits it if this field of the model has the same value

    @property
    def path(self) -> str:
        return f"{self.via}__{self.name}" if self.via else self.name

    @property
    def reads(self) -> set[str]:
        return {self.key, self.within, "table"} if self.target is Column else {self.key}

    @property
    def target(self) -> Any:
        return self.model_field.related_model

    @property
    def default(self) -> str:
        return ""

    def dump(self, obj: Model) -> str:
        other = self.value(obj)
        if other is None or (self.same_as and other == getattr(obj, self.same_as)):
            return ""
        return other.short_name if isinstance(other, Table) else getattr(other, "name", None) or str(other)

    def load(self, lookup: Lookup, entry: Entry) -> Any:
        if not (name := entry.get(self.key)):
            if self.required:
                raise ValidationError({self.key: _("This field cannot be blank.")})
            return None
        if self.target is Source:
            return lookup.sources.get(name, self.key)
        source = lookup.sources.get(entry["source"], "source")
        if self.target is not Column:
            return lookup.named(self.target, source, name, self.key)
        within = self.within if entry.get(self.within) else "table"
        if not entry.get(within):
            raise ValidationError({within: _("This field cannot be blank.")})
        return columns_of(lookup.table(source, entry[within], within)).get(name, self.key)


@dataclass(frozen=True)
class Children:
    """Rows of another model, which a workspace file writes inside their owner's entry as `{by: value}`."""

    name: str  # the reverse relation, and the key in the file
    by: str
    value: Field


class Resource:
    """One curated model. Its file formats, its REST fields, its admin form and its approval diff follow from this."""

    def __init__(
        self,
        model: type[Model],
        section: str,
        fields: Sequence[Field],
        *,
        key: Sequence[str] = (),
        children: Sequence[Children] = (),
        told_apart_by: str = "",
        where: Q | None = None,
        exported: Q | None = None,
        export_fault: Callable[[Any], str] = lambda obj: "",
    ) -> None:
        """`section` is its key in a workspace file, and the name of its spreadsheet.

        `key` lists the keys that together name one object, in the order that an export sorts by. Objects may
        share those if they differ in `told_apart_by`. `where` picks the rows that files hold, and `exported` those that
        a workspace export puts in this section. `export_fault` says why it cannot hold an object, or returns "".
        """
        self.model: Any = model
        self.section, self.where, self.export_fault = section, where or Q(), export_fault
        self.told_apart_by, self.exported = told_apart_by, exported or Q()
        self.fields = {field.key: replace(field, model=model) for field in fields}
        self.key = [self.fields[each] for each in key]
        self.children = [
            replace(each, value=replace(each.value, model=model._meta.get_field(each.name).related_model))
            for each in children
        ]

    @property
    def writable(self) -> list[Field]:
        """The keys of a workspace file's entry."""
        return [field for field in self.fields.values() if field.writable]

    @property
    def editable(self) -> dict[str, Field]:
        """The model's fields that a person sets, by name."""
        return {field.name: field for field in self.writable if field.is_own}

    @property
    def rest_fields(self) -> list[str]:
        return ["id", *(field.name for field in self.fields.values() if field.is_own)]

    @property
    def labels(self) -> dict[str, Any]:
        return {name: capfirst(field.model_field.verbose_name) for name, field in self.editable.items()}

    @property
    def choices(self) -> dict[str, dict[Any, Any]]:
        """For the approval diff, which shows a choice by its label and an empty value as it is."""
        return {name: {"": "", None: None, **field.choices} for name, field in self.editable.items() if field.choices}

    def rows(self, objects: QuerySet[Any]) -> QuerySet[Any]:
        """Return those that files hold, with all that their references read."""
        references = [field for field in self.fields.values() if isinstance(field, Reference)]
        paths = [f"{field.path}__source" if field.target is Table else field.path for field in references]
        return objects.filter(self.where).select_related(*paths)
