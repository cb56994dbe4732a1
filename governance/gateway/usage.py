"""Adds each finished query to its user's total for the day."""

from typing import Any

from django.db import connection
from django.utils import timezone

from governance.actors import Actor
from governance.runtime.db import fetch

# By hand, because every query passes here and the ORM has no upsert that adds.
_ADD = """
    INSERT INTO governance_querytime (day, user_id, queries, microseconds) VALUES (%s, %s, 1, %s)
    ON CONFLICT (day, user_id) DO UPDATE SET queries = governance_querytime.queries + 1,
        microseconds = governance_querytime.microseconds + excluded.microseconds
    RETURNING id
"""


def add_query(actor: Actor, seconds: float, **signal: Any) -> None:
    """The gateway logs a failure here, and goes on."""
    fetch(_ADD, connection.ops.adapt_datefield_value(timezone.localdate()), actor.user.pk, round(seconds * 1e6))
