"""Questions with the SQL that answers them, which show a model how this company's queries are written."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.core.validators import ProhibitNullCharactersValidator as Storable
from django.db import models
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models import Source
from catalog.models.glossary import tidy

QUESTION_CHARS = 500
SQL_CHARS = 5000
NOTE_CHARS = 1000


class Example(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft", _("Draft")
        APPROVED = "approved", _("Approved")
        SUSPENDED = "suspended", _("Suspended")  # by a schema change, until a steward reviews it
        RETIRED = "retired", _("Retired")

    source = models.ForeignKey(Source, models.CASCADE, related_name="examples", verbose_name=_("source"))
    question = models.CharField(_("question"), max_length=QUESTION_CHARS, validators=[Storable()])
    sql = models.TextField(_("SQL"), validators=[MaxLengthValidator(SQL_CHARS), Storable()])
    note = models.TextField(_("review note"), blank=True, validators=[MaxLengthValidator(NOTE_CHARS), Storable()])
    portable = models.BooleanField(_("guides other entities"), default=True)
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.PUBLIC, editable=False)

    state = models.CharField(_("state"), max_length=16, choices=State, default=State.DRAFT, editable=False)
    # Who put it in that state, when and why. The name is text, so that it outlives the account.
    state_by = models.CharField(_("by"), max_length=150, blank=True, editable=False)
    state_at = models.DateTimeField(_("since"), null=True, blank=True, editable=False)
    state_reason = models.TextField(_("reason"), blank=True, editable=False)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("example")
        verbose_name_plural = _("examples")

    def __str__(self) -> str:
        return Truncator(self.question).chars(80)

    def clean(self) -> None:
        self.question = tidy(self.question)
        self.sql, self.note = (text.replace("\r\n", "\n").strip() for text in (self.sql, self.note))

    @property
    def contents(self) -> dict[str, object]:
        """All that a reviewer agrees to."""
        fields = ("source_id", "question", "sql", "note", "portable")
        return {name: getattr(self, name) for name in fields}


class ExampleSettings(models.Model):
    """One row."""

    threshold = models.FloatField(
        _("similarity threshold"), default=0.5, validators=[MinValueValidator(0), MaxValueValidator(1)]
    )

    class Meta:
        verbose_name = verbose_name_plural = _("example settings")

    def __str__(self) -> str:
        return str(_("Example settings"))

    def clean(self) -> None:
        if self.threshold != self.threshold:  # NaN passes both limits
            raise ValidationError({"threshold": _("Give a number from 0 to 1.")})

    @classmethod
    def current(cls) -> "ExampleSettings":
        return cls.objects.first() or cls(pk=1)
