"""Examples, evaluation cases and the SQL cache.

Examples show a model how this company's queries are written. Cases measure how often Steward is right, so their answer
keys are never retrieved.
"""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.core.validators import ProhibitNullCharactersValidator as Storable
from django.db import models
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models import Source
from catalog.text.normalize import tidy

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


TEXT_CHARS = 2000
KEY_CHARS = 10_000
MOST_KEYS = 64


class EvaluationSet(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True, validators=[Storable()])

    class Meta:
        ordering = ["name"]
        verbose_name = _("evaluation set")
        verbose_name_plural = _("evaluation sets")

    def __str__(self) -> str:
        return self.name


class EvaluationCase(models.Model):
    set = models.ForeignKey(EvaluationSet, models.CASCADE, related_name="cases", verbose_name=_("set"))
    source = models.ForeignKey(Source, models.CASCADE, related_name="evaluation_cases", verbose_name=_("source"))
    label = models.CharField(
        _("label"), max_length=100, blank=True, validators=[Storable()], help_text=_("Its id in an imported file.")
    )
    question = models.TextField(_("question"), validators=[MaxLengthValidator(TEXT_CHARS), Storable()])
    instructions = models.TextField(
        _("instructions"),
        blank=True,
        validators=[MaxLengthValidator(TEXT_CHARS), Storable()],
        help_text=_("They go to the model with the question."),
    )
    gold_sql = models.JSONField(
        _("answer key"),
        default=list,
        blank=True,
        help_text=_("Queries whose result is a right answer. With none, the right answer is to decline."),
    )
    category = models.CharField(_("category"), max_length=100, blank=True, validators=[Storable()])
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.PUBLIC, editable=False)
    # Who last changed its key. They read its constants whatever their grants.
    written_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ["pk"]
        verbose_name = _("evaluation case")
        verbose_name_plural = _("evaluation cases")

    def __str__(self) -> str:
        return Truncator(self.question).chars(80)

    def clean(self) -> None:
        keys = self.gold_sql
        if not isinstance(keys, list) or len(keys) > MOST_KEYS or not all(map(_is_key, keys)):
            message = _("Give a list of at most %(count)d queries, each of 1 to %(limit)d characters.")
            raise ValidationError({"gold_sql": message % {"count": MOST_KEYS, "limit": KEY_CHARS}})
        self.gold_sql = list(map(_tidy, keys))
        self.question, self.instructions = _tidy(self.question), _tidy(self.instructions)
        if not self.question:
            raise ValidationError({"question": _("This field cannot be blank.")})

    @property
    def message(self) -> str:
        return f"{self.question}\n\n{self.instructions}".strip()


def _is_key(sql: object) -> bool:
    return isinstance(sql, str) and 0 < len(sql.strip()) <= KEY_CHARS and "\0" not in sql


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


class CachedSql(models.Model):
    """SQL that a model wrote for a question, and that ran. It holds no rows, and of the question only a hash."""

    key = models.CharField(max_length=64, db_index=True)
    spelling = models.CharField(max_length=64, default="")  # a hash of how the question spelt the SQL's constants
    revision = models.UUIDField(null=True)  # of the catalog; any change to it ends the entry
    source = models.CharField(max_length=64)
    sql = models.TextField()
    query = models.JSONField(null=True)  # the metric query that it was compiled from, which is run in its place
    fingerprint = models.JSONField()  # only a user for whom it matches gets the entry
    with_reply_of = models.UUIDField(null=True)  # a turn, if the SQL is served only together with that turn's reply
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.key
