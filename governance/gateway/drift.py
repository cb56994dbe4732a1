"""Stops a query on a table whose columns have traded names since the last sync. The policy goes by the old ones."""

from contextlib import suppress

from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import Engine, Limits
from catalog.engines.sampling import column_names
from catalog.errors import QueryFailed, Refused
from catalog.models.schema import MART_STORE
from governance.access.policies import mentions
from governance.gateway.permits import Permit
from governance.guard.policy import Rule
from governance.holds.successors import traded_names


def refuse_if_drifted(engine: Engine, permit: Permit, limits: Limits, cancellation: Cancellation) -> None:
    """It asks the source only about tables of which the user may not see everything."""
    source = permit.policy.source
    for seen in (permit.policy.tables[pk] for pk in permit.guarded.tables if source.name != MART_STORE):
        table = seen.table
        if table.is_view or not any(rule.hidden or rule.masks or rule.rows for rule in seen.rules):
            continue
        traded = []
        with suppress(QueryFailed):  # the account may be granted only some columns
            now = column_names(engine, table.schema, table.name, limits.timeout, cancellation)
            traded = list(traded_names([column.name for column in table.columns], now))
        if any(_differs(rule, name, origin) for name, origin in traded for rule in seen.rules):
            message = _("The columns of %(table)s have changed in the source. Ask an admin to sync it.")
            raise Refused(message % {"table": source.short_name(table)}, code="source_changed")


def _differs(rule: Rule, name: str, origin: str) -> bool:
    return rule.treatment(name) != rule.treatment(origin) or mentions(rule.rows, name)
