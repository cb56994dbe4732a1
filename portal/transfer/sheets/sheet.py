"""How one kind of curated thing is laid out as rows."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.utils import translation
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from catalog.models import Source
from governance import curation
from governance.actors import Actor
from portal.http.fields import NamesField
from portal.transfer.workspace.lookup import Index

Cells = Mapping[str, str]  # a row, by field
YES, NO = {"yes", "y", "true", "1", "예", "네"}, {"no", "n", "false", "0", "아니요", "아니오"}


def squeeze(text: str) -> str:
    """Without case, spacing and punctuation, which people vary in headings and choices."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def in_each_language(label: StrOrPromise) -> set[str]:
    spellings = set()
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            spellings.add(squeeze(str(label)))
    return spellings


@dataclass(frozen=True)
class Field:
    """A column of the file. Its functions raise `ValidationError`."""

    key: str  # its heading in an export, and the name of the model's field where it has one
    headings: Sequence[str]  # what else people call it
    show: Callable[[Any], str]
    put: Callable[[Actor, Any, Cells], None] | None = None  # None if it is there only to be read
    also: Callable[[Any], str] | None = None  # another spelling of the value, by which a row may name the object
    only_one: bool = False  # for a flag that one row takes away from the others


@dataclass(frozen=True)
class Sheet:
    name: str
    model: type[Model]
    fields: Sequence[Field]
    identity: Sequence[str]  # the fields by which a row names an object; an import never changes them
    required: Sequence[str]  # the headings that a file must have
    hint: StrOrPromise  # for the import page
    narrow: Callable[[QuerySet[Any]], QuerySet[Any]]  # to those that have a row, with what the row reads
    new: Callable[[Actor], Model] | None = None  # None if a file can only change them
    new_needs: Sequence[str] = ()  # the cells that a new one cannot do without
    save: Callable[[Actor, Any], object] = curation.save

    def headings(self) -> dict[str, Field]:
        """Each field, by every squeezed heading that stands for it."""
        labels = {field.name: field.verbose_name for field in self.model._meta.fields}
        translated = {name: field for field in self.fields for name in in_each_language(labels.get(field.key, ""))}
        named = {squeeze(name): field for field in self.fields for name in (field.key, *field.headings)}
        return {name: field for name, field in (translated | named).items() if name}

    def row(self, obj: Model) -> dict[str, str]:
        return {field.key: field.show(obj) for field in self.fields}


def text(key: str, *headings: str) -> Field:
    return Field(key, headings, lambda obj: getattr(obj, key), lambda actor, obj, cells: setattr(obj, key, cells[key]))


def names(key: str, *headings: str) -> Field:
    """A list, written as in the admin's forms."""
    form = NamesField(required=False)
    return Field(
        key,
        headings,
        lambda obj: form.prepare_value(getattr(obj, key)),
        lambda actor, obj, cells: setattr(obj, key, form.clean(cells[key])),
    )


def choice(key: str, members: Iterable[Any], *headings: str) -> Field:
    """An empty cell keeps the value, so that it cannot lower a level or approve a draft."""
    words = {member.value: member.name.lower() for member in members}

    def put(actor: Actor, obj: Model, cells: Cells) -> None:
        for member in members:
            if squeeze(cells[key]) in {squeeze(member.name), *in_each_language(member.label)}:
                return setattr(obj, key, member.value)
        if cells[key]:
            raise ValidationError(_("Use one of: %(choices)s.") % {"choices": ", ".join(words.values())})
        return None

    return Field(key, headings, lambda obj: words[getattr(obj, key)], put)


def flag(key: str, attribute: str, *headings: str, only_one: bool = False) -> Field:
    """An empty cell keeps the value."""

    def put(actor: Actor, obj: Model, cells: Cells) -> None:
        if squeeze(cells[key]) in YES | NO:
            setattr(obj, attribute, squeeze(cells[key]) in YES)
        elif cells[key]:
            raise ValidationError(_("Use one of: %(choices)s.") % {"choices": "yes, no"})

    return Field(key, headings, lambda obj: "yes" if getattr(obj, attribute) else "no", put, only_one=only_one)


def stewarded_source(actor: Actor, name: str) -> Source:
    """Another steward's source reads as a misspelt one."""
    return Index((source.name, source) for source in actor.stewarded_sources()).get(name, "source")
