"""Boards and their tiles. They hold questions, never rows: each reader runs them under their own grants."""

from django.contrib.auth.models import Group
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.models import Source
from governance.models import User

NAME_CHARS = 120
TITLE_CHARS = 200
TEXT_CHARS = 5000
GRID_COLUMNS = 12
MAX_HEIGHT = 30  # rows of the grid
MAX_ROW = 10_000


class Board(models.Model):
    name = models.CharField(_("name"), max_length=NAME_CHARS, blank=True)  # a shared answer has only its tile's title
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    users = models.ManyToManyField(User, related_name="+")
    groups = models.ManyToManyField(Group, related_name="+")
    selection = models.JSONField(default=dict)  # the period and filters that it opens with
    official_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name = _("board")
        verbose_name_plural = _("boards")
        ordering = ["-updated_at", "-pk"]

    def __str__(self) -> str:
        return self.name or f"#{self.pk}"


class Tile(models.Model):
    """It has a metric query, SQL or text. Its title and query can quote data, so show it only through `Question`."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="tiles")
    title = models.CharField(_("title"), max_length=TITLE_CHARS, blank=True)
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="+")
    query = models.JSONField(null=True)  # by id, so that it outlives a renaming
    sql = models.TextField("SQL", blank=True)
    columns = models.JSONField(default=list)  # those that the SQL named for its author, as pairs of table id and name
    text = models.TextField(blank=True)
    chart = models.JSONField(null=True)
    x = models.PositiveSmallIntegerField(default=0)
    y = models.PositiveIntegerField(default=0)
    width = models.PositiveSmallIntegerField()
    height = models.PositiveSmallIntegerField()

    class Meta:
        verbose_name = _("tile")
        verbose_name_plural = _("tiles")
        ordering = ["y", "x", "pk"]

    def __str__(self) -> str:
        return self.title
