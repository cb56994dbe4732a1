"""Tools for what only a person does. They read nothing, so a plan cannot tell whether a name exists."""

from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Output, Plan, Priority, Tier, ToolContext, tool
from catalog.engines import ENGINES
from catalog.models import Source, Table
from governance.models import Role
from governance.runtime.links import Link

# It has no room for a URL or a connection string.
PlainName = Annotated[str, Field(max_length=255, pattern=r"^[^:/@=]*$")]


@tool(
    gettext_lazy("Connect a database"),
    Output.OTHER,
    tier=Tier.PLAN,
    priority=Priority.LOW,
    listed=lambda actor, access: actor.has_role(Role.ADMIN),
)
def create_connector(
    context: ToolContext,
    name: Annotated[PlainName, Field(description="A name for the new source.")] | None = None,
    engine: Annotated[PlainName, Field(description="Such as postgresql.")] | None = None,
) -> Plan:
    """Plan the connection of a new database as a source. Never ask for a URL or a password, or pass one on."""
    steps = []
    if engine and not any(engine.casefold() in (key, known.label.casefold()) for key, known in ENGINES.items()):
        engines = ", ".join(known.label for known in ENGINES.values())
        steps.append(_("Check that the database is one that Steward reads: %(engines)s.") % {"engines": engines})
    steps.append(_("Get an account on the database that can only read. Keep its password out of this chat."))
    if not context.actor.has_role(Role.ADMIN):
        steps.append(_("Ask an admin to add the source and sync it. Only admins can."))
        steps.append(_("Then request access to the tables that you need."))
        return Plan(steps, Link.REQUESTS.to())
    steps.append(_("Add the source, with its name and URL. Steward tests the connection before it saves."))
    steps.append(_("Sync it, to read its tables and columns."))
    steps.append(_("Grant access. Without a grant nobody reads a table, not even an admin."))
    return Plan(steps, Link.NEW_SOURCE.to(name))


@tool(
    gettext_lazy("Delete data"),
    Output.OTHER,
    tier=Tier.PLAN,
    priority=Priority.LOW,
    listed=lambda actor, access: actor.has_role(Role.STEWARD),
)
def delete_data(
    context: ToolContext,
    source: Annotated[PlainName, Field(description="The source's name.")] | None = None,
    table: Annotated[str, Field(max_length=255, description="The table's name.")] | None = None,
) -> Plan:
    """Plan the deletion of rows, a table or a source. Steward only reads, so this deletes nothing."""
    if target := ".".join(filter(None, [source, table])):
        first = _("Steward only reads its sources. Ask the owner of the database to delete the data in %(name)s.")
    else:
        first = _("Steward only reads its sources. Ask the owner of the database to delete the data there.")
    steps = [first % {"name": target}]
    if context.actor.has_role(Role.ADMIN):
        steps.append(_("If a table or a column was dropped, sync the source afterwards."))
        steps.append(_("To take data out of Steward only, delete its grants or its source."))
        return Plan(steps, Link.SEARCH.to(Source, source))
    steps.append(_("To take data out of Steward only, ask an admin to delete its grants or its source."))
    if context.actor.has_role(Role.STEWARD):
        steps.append(_("Meanwhile, you can raise the security level of a table that you steward, to hide it."))
        return Plan(steps, Link.SEARCH.to(Table, table))
    steps.append(_("Your own threads keep the results that you saw. You can delete them in the chat's sidebar."))
    return Plan(steps, Link.CHAT.to())
