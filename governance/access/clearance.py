"""Compares security levels with a person's clearance and with a model's ceiling."""

from django.conf import settings
from django.db.models import Q

from catalog.fields import Level
from governance.actors import Actor
from governance.models import Role


class Clearance(int):
    """The highest security level that someone may see."""

    @classmethod
    def to_read(cls, actor: Actor) -> "Clearance":
        """For data, and text that quotes it. No role raises it."""
        return cls(actor.user.clearance)

    @classmethod
    def to_manage(cls, actor: Actor) -> "Clearance":
        """For what stewards curate and review. An admin manages every level."""
        return cls(max(Level)) if actor.has_role(Role.ADMIN) else cls.to_read(actor)

    def covers(self, *levels: int | None) -> bool:
        """A column with no level of its own has None."""
        return all(level is None or level <= self for level in levels)

    def covering(self, field: str = "level") -> Q:
        """Match the rows whose level it covers."""
        return Q((f"{field}__lte", int(self)))


def stewarded_by(actor: Actor, *, or_no_source: bool = False) -> Q:
    """Match the rows that belong to one of the actor's sources and are within their clearance."""
    sources = Q(source__in=actor.stewarded_sources())
    return (sources | Q(source=None) if or_no_source else sources) & Clearance.to_manage(actor).covering()


def may_send(ceiling: int, *levels: int, has_values: bool = False) -> bool:
    """Whether a model or MCP client with this ceiling may get text of these levels, which may quote stored values."""
    return Clearance(ceiling_for_values(ceiling) if has_values else ceiling).covers(*levels)


def ceiling_for_values(ceiling: int) -> int:
    """The ceiling for stored values, curated ones too. It is below every level if STEWARD_SEND_VALUES is off."""
    return ceiling if settings.STEWARD_SEND_VALUES else -1


def ceiling_named(name: str) -> Level:
    """Read a setting. An unknown name gives the lowest level, so that a typo opens nothing."""
    return Level.__members__.get(name.upper(), Level.PUBLIC)
