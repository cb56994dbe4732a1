"""What stewards write down for people and models: the glossary, documents, instructions and analytic paths."""

import json
from collections.abc import Callable

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, ProhibitNullCharactersValidator
from django.db import models
from django.db.models import Q
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level, NamesField
from catalog.models.metrics import require_own_names
from catalog.models.schema import Source, Table
from catalog.text.normalize import compose, tidy

# What the business's words mean.

NAME_CHARS = 100
TEXT_CHARS = 4000
LIST_ITEMS = 50
INSTRUCTION_CHARS = 2000
_STORABLE = ProhibitNullCharactersValidator()
_TEXT: list[Callable[[str], None]] = [MaxLengthValidator(TEXT_CHARS), _STORABLE]


class Term(models.Model):
    """Names have no unique constraint: it would tell a person of a term that is hidden from them."""

    class State(models.TextChoices):
        DRAFT = "draft", _("Draft")
        APPROVED = "approved", _("Approved")
        RETIRED = "retired", _("Retired")

    name = models.CharField(_("name"), max_length=NAME_CHARS, db_index=True, validators=[_STORABLE])
    synonyms = NamesField(_("synonyms"))
    definition = models.TextField(_("definition"), validators=_TEXT)
    source = models.ForeignKey(
        Source, models.CASCADE, null=True, blank=True, related_name="terms", verbose_name=_("source")
    )
    tables = NamesField(_("linked tables"))
    columns = NamesField(_("linked columns"))  # each as table.column
    condition = models.TextField(_("SQL condition"), blank=True, validators=_TEXT)
    owner = models.CharField(_("owner"), max_length=150, blank=True, validators=[_STORABLE])
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.APPROVED)
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.INTERNAL)

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("term")
        verbose_name_plural = _("glossary terms")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        for field in ("synonyms", "tables", "columns"):
            if len(getattr(self, field)) > LIST_ITEMS:
                raise ValidationError({field: _("Give at most %(limit)d names.") % {"limit": LIST_ITEMS}})
        self.name = tidy(self.name)
        self.synonyms = list(dict.fromkeys(map(tidy, self.synonyms)))
        self.definition, self.condition = self.definition.strip(), self.condition.strip()
        if any(len(word) > NAME_CHARS or "\0" in word for word in self.synonyms):
            message = _("A synonym is plain text of at most %(limit)d characters.")
            raise ValidationError({"synonyms": message % {"limit": NAME_CHARS}})
        if blank := [field for field in ("name", "definition") if not getattr(self, field)]:
            raise ValidationError(dict.fromkeys(blank, _("This field cannot be blank.")))
        if self.is_linked and not self.source_id:
            raise ValidationError({"source": _("Choose the source that the tables, columns and condition belong to.")})

    @staticmethod
    def mentioning(text: str) -> Q:
        escaped = json.dumps(text)[1:-1]  # in SQLite, JSON holds Hangul as escapes
        in_synonyms = Q(synonyms__icontains=text) | Q(synonyms__icontains=escaped)
        return Q(name__icontains=text) | Q(definition__icontains=text) | in_synonyms

    @property
    def is_linked(self) -> bool:
        return bool(self.tables or self.columns or self.condition)


# What stewards write for people and models to read.

DOCUMENT_CHARS = 200_000


class Document(models.Model):
    """Titles have no unique constraint, and a slug begins with the id, so neither tells of a hidden document."""

    title = models.CharField(_("title"), max_length=200, validators=[_STORABLE])
    description = models.CharField(_("description"), max_length=300, blank=True, validators=[_STORABLE])
    text = models.TextField(_("text"), validators=[MaxLengthValidator(DOCUMENT_CHARS), _STORABLE])
    source = models.ForeignKey(
        Source, models.CASCADE, null=True, blank=True, related_name="documents", verbose_name=_("source")
    )
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.INTERNAL)

    class Meta:
        ordering = ["title", "pk"]
        verbose_name = _("document")
        verbose_name_plural = _("documents")

    def __str__(self) -> str:
        return self.title

    @property
    def slug(self) -> str:
        return slugify(f"{self.pk} {self.title[:60]}", allow_unicode=True)

    def clean(self) -> None:
        self.title, self.description = tidy(self.title), tidy(self.description)
        text = self.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.text = compose(text).strip()
        if blank := [field for field in ("title", "text") if not getattr(self, field)]:
            raise ValidationError(dict.fromkeys(blank, _("This field cannot be blank.")))


class Instructions(models.Model):
    """Apart from the source itself, which only admins may change."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="instructions", verbose_name=_("source"))
    text = models.TextField(
        _("text"),
        validators=[MaxLengthValidator(INSTRUCTION_CHARS), _STORABLE],
        help_text=_("Keep it short. The model reads it for everyone who can read any table of this source."),
    )

    class Meta:
        ordering = ["source_id"]
        verbose_name = _("standing instructions")
        verbose_name_plural = _("standing instructions")
        constraints = [models.UniqueConstraint(fields=["source"], name="one_instructions_per_source")]

    def __str__(self) -> str:
        return str(self.source)


class AnalyticPath(models.Model):
    """A friendly name for a table. It grants nothing."""

    name = models.CharField(_("name"), max_length=100)
    aliases = NamesField(_("aliases"))
    description = models.TextField(_("description"), blank=True)
    table = models.ForeignKey(Table, models.CASCADE, related_name="paths", verbose_name=_("table"))
    is_default = models.BooleanField(
        _("workspace default"),
        default=False,
        help_text=_("It takes questions that name no target. The path that was the default stops being it."),
    )

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("analytic path")
        verbose_name_plural = _("analytic paths")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not self.table_id:
            return
        if not self.table.present:
            raise ValidationError({"table": _("This table is no longer in the source.")})
        others = AnalyticPath.objects.filter(table__source=self.table.source_id).exclude(pk=self.pk)
        require_own_names(
            {"name": [self.name], "aliases": self.aliases}, {other: [other.name, *other.aliases] for other in others}
        )

    @property
    def source(self) -> Source:
        return self.table.source
