"""The status, diagnostics and MCP pages."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextareaWidget, UnfoldAdminTextInputWidget

from agent import mcp
from agent.llm import tokens
from agent.routes import command
from agent.tool_registry import TOOLS, Findings, Notice, ToolContext, find_tool
from agent.tools import examples, scope
from catalog.errors import Refused, StewardError
from governance import audit
from governance.access import Access, access_of
from governance.actors import Actor
from governance.gateway import rate_limit
from portal.admin.base import actor, show
from portal.http.context import requested_page
from portal.http.fields import LinesField, code_area
from portal.mcp.snippets import snippets
from portal.ops.status import State, status


def status_page(request: HttpRequest) -> HttpResponse:
    try:
        parts = status(actor(request))
    except Refused as error:
        raise PermissionDenied from error
    return show(request, "status", title=_("Status"), parts=parts, down=sum(part.state == State.DOWN for part in parts))


ROWS = 50


def mcp_clients(request: HttpRequest) -> HttpResponse:
    viewer = actor(request)
    try:
        clients = mcp.list_clients(viewer)
    except Refused as error:
        raise PermissionDenied from error
    return show(
        request,
        "mcp_clients",
        title=_("MCP clients"),
        snippets=snippets(request),
        ceiling=command.ceiling().label,
        page=requested_page(request, clients, ROWS),
        days=mcp.DAYS,
        usage=[
            (_("Busiest users"), _("User"), mcp.count_calls(viewer, "user__username")[:ROWS]),
            (_("Busiest tools"), _("Tool"), mcp.count_calls(viewer, "tool")[:ROWS]),
        ],
    )


urlpatterns = [
    path("admin/status/", admin.site.admin_view(status_page), name="status"),
    path("admin/mcp/", admin.site.admin_view(mcp_clients), name="mcp_clients"),
]


ABOUT_A_QUESTION = (
    *(examples.fewshot_preflight, examples.search_examples, scope.resolve_entity, scope.resolve_scope),
    *(examples.show_prompt, examples.fewshot_nl2sql, examples.text2sql),
)
ROWS_SHOWN = 100


class DiagnosticsForm(forms.Form):
    tool = forms.ChoiceField(choices=[(each.__name__,) * 2 for each in (*ABOUT_A_QUESTION, examples.store_example)])
    question = forms.CharField(label=gettext_lazy("Question"), widget=UnfoldAdminTextInputWidget)
    source = forms.ChoiceField(label=gettext_lazy("Source"), required=False, widget=UnfoldAdminSelectWidget)
    sql = LinesField(label="SQL", required=False, widget=code_area("SELECT …"))
    note = LinesField(label=gettext_lazy("Review note"), required=False, widget=UnfoldAdminTextareaWidget({"rows": 2}))

    def __init__(self, access: Access, data: Any) -> None:
        super().__init__(data)
        self.fields["source"].choices = [("", gettext_lazy("Any")), *((name, name) for name in access.sources)]  # type: ignore[attr-defined]


def diagnostics(request: HttpRequest) -> HttpResponse:
    steward = actor(request)
    access = access_of(steward)
    form = DiagnosticsForm(access, request.POST or None)
    shown: dict[str, Any] = {}
    if form.is_valid():
        try:
            shown = _laid_out(_call(steward, access, form.cleaned_data))
        except StewardError as error:
            audit.record_refusal(steward, error, path=request.path)
            shown = {"notes": [error.message]}
        shown["ran"] = TOOLS[form.cleaned_data["tool"]]
    tools = [TOOLS[each.__name__] for each in ABOUT_A_QUESTION]
    return show(request, "diagnostics", title=gettext_lazy("Diagnostics"), form=form, tools=tools, **shown)


def _call(steward: Actor, access: Access, given: Mapping[str, str]) -> object:
    """Pressing the button is the confirmation that a chat would ask for."""
    tool = find_tool(steward, given["tool"])
    first, *others = tool.schema["properties"]  # each takes the question first, whatever it calls it
    arguments = {first: given["question"]} | {name: given[name] for name in others if given.get(name)}
    rate_limit.count_call(steward)
    audit.record(steward, audit.Event.TOOL_CALLED, tool=tool.name, arguments=arguments)
    return tool.function(ToolContext(steward, access), **tool.validate(arguments))


def _laid_out(outcome: object) -> dict[str, Any]:
    if isinstance(outcome, Notice):
        return {"notice": outcome}
    findings = outcome if isinstance(outcome, Findings) else Findings(outcome)
    items = findings.value if isinstance(findings.value, list) else [findings.value]
    records = [{name: _cell(value) for name, value in item.items()} for item in items if item]
    names = list(dict.fromkeys(name for record in records for name in record))
    # Text of several lines, such as a prompt, does not fit a row.
    as_cards = len(records) == 1 or any("\n" in text for record in records for text in record.values())
    tables = [] if as_cards or not records else [(names, [[each.get(name, "") for name in names] for each in records])]
    for result in findings.results:
        rows = [list(map(_cell, row)) for row in result.rows[:ROWS_SHOWN]]
        tables.append(([column.name for column in result.columns], rows))
    return {
        "cards": [list(record.items()) for record in records] if as_cards else [],
        "tables": tables,
        "notes": dict.fromkeys([*findings.doubts, *(note for result in findings.results for note in result.caveats)]),
        "citations": findings.citations,
    }


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(gettext_lazy("Yes") if value else gettext_lazy("No"))
    return tokens.compact(value) if isinstance(value, list | dict) else "" if value is None else str(value)
