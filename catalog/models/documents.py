"""What stewards write for people and models to read."""

import unicodedata

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, ProhibitNullCharactersValidator
from django.db import models
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models.glossary import tidy
from catalog.models.schema import Source

DOCUMENT_CHARS = 200_000
_STORABLE = ProhibitNullCharactersValidator()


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
        self.text = unicodedata.normalize("NFC", text).strip()
        if blank := [field for field in ("title", "text") if not getattr(self, field)]:
            raise ValidationError(dict.fromkeys(blank, _("This field cannot be blank.")))
