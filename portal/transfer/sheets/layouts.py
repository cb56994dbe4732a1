"""The spreadsheets that the admin site offers. Their columns follow from each model's declaration."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Model
from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from catalog import fields as model_fields
from catalog.fields import Level
from catalog.text.normalize import plain_forms
from fewshot.examples.resources import EXAMPLE
from fewshot.examples.services import save_example
from governance import curation
from governance.actors import Actor
from governance.curation import resources
from governance.curation.fields import Field, Reference, Resource
from portal.http.fields import NamesField

YES, NO = {"yes", "y", "true", "1", "예", "네"}, {"no", "n", "false", "0", "아니요", "아니오"}
_NAMES = NamesField(required=False)  # a list is written as in the admin's forms


def squeeze(text: str) -> str:
    """Without case, spacing and punctuation, which people vary in headings and choices."""
    return re.sub(r"[\W_]", "", plain_forms(text).casefold())


def in_each_language(label: StrOrPromise) -> set[str]:
    spellings = set()
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            spellings.add(squeeze(str(label)))
    return spellings


def write_cell(field: Field, obj: Model) -> str:
    value = field.dump(obj)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(_NAMES.prepare_value(value))


def parse_cell(field: Field, cell: str, obj: Model) -> Any:
    """Return the value as a workspace file would give it, or raise `ValidationError`."""
    model_field, word = field.model_field, squeeze(cell)
    if isinstance(field, Reference):
        return cell
    if isinstance(model_field, model_fields.NamesField):
        return _NAMES.clean(cell)
    if not cell and model_field.null:
        return None
    if isinstance(model_field, models.BooleanField):
        choices, listed = {True: YES, False: NO}, "yes, no"
    elif field.choices:
        choices = {value: {squeeze(str(value)), *in_each_language(label)} for value, label in field.choices.items()}
        listed = ", ".join(map(str, choices))
    else:
        return cell
    if not cell:  # it keeps a choice that cannot be empty, so that it never lowers a level or approves a draft
        return "" if field.choices and model_field.blank else field.dump(obj)
    for value, words in choices.items():
        if word in words:
            return value
    raise ValidationError(gettext("Use one of: %(choices)s.") % {"choices": listed})


@dataclass(frozen=True)
class Sheet:
    resource: Resource
    hint: StrOrPromise  # for the import page
    required: Sequence[str] = ("name",)  # the headings that a file must have
    new_needs: Sequence[str] = ()  # the cells that a new object cannot do without
    defaults: Callable[[Actor], Mapping[str, Any]] = lambda actor: {}  # for a new object
    save: Callable[[Actor, Any], object] = curation.save

    @property
    def name(self) -> str:
        return self.resource.section

    @property
    def model(self) -> Any:
        return self.resource.model

    @property
    def fields(self) -> list[Field]:
        return list(self.resource.fields.values())

    @property
    def identity(self) -> list[str]:
        """The columns by which a row names an object. An import never changes them."""
        return [field.key for field in self.fields if field in self.resource.key]

    def headings(self) -> dict[str, Field]:
        """Each field, by every squeezed heading that stands for it."""
        labelled = [field for field in self.fields if field.key == field.path]
        translated = {name: field for field in labelled for name in in_each_language(field.model_field.verbose_name)}
        return translated | {squeeze(name): field for field in self.fields for name in (field.key, *field.headings)}

    def row(self, obj: Model) -> dict[str, str]:
        return {field.key: write_cell(field, obj) for field in self.fields}


GLOSSARY = Sheet(
    resources.TERM,
    _("A row changes the term of that name and source, or adds one. Separate synonyms with commas."),
    defaults=lambda actor: {"owner": actor.user.username, "level": min(Level.INTERNAL, actor.user.clearance)},
)
METRICS = Sheet(
    resources.METRIC,
    _("A row changes the metric of that name and source, or adds one. Separate synonyms with commas."),
    new_needs=["source"],
)
DIMENSIONS = Sheet(
    resources.DIMENSION,
    _("A row changes the dimension of that name and source, or adds one. Its value names stay as they are."),
    new_needs=["source", "table"],
)
PATHS = Sheet(
    resources.PATH,
    _("A row changes the path of that name and source, or adds one. Separate aliases with commas."),
    new_needs=["source", "table"],
)
EXAMPLES = Sheet(
    EXAMPLE,
    _("A row changes the example for that question, or adds one. Either goes to review, whatever its state says."),
    required=["question"],
    new_needs=["source", "sql"],
    save=save_example,
)
COLUMNS = Sheet(
    resources.COLUMN,
    _("A row sets the description of a synced column. Its type and comment come from the source."),
    required=["table", "column", "description"],
)
