"""The pages that both sidebars link: that of the pages for everyone, and the admin site's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agent.incidents.intake.selectors import services_seen_by
from governance.actors import Actor, EntryPoint
from governance.models import Role
from portal.http.context import actor_of


class Page(NamedTuple):
    name: str  # of its URL
    title: StrOrPromise
    icon: str
    role: Role = Role.USER
    useful: Callable[[Actor], bool] = lambda actor: True


DATA_TOOLS = _("Data tools")  # for people who write SQL; the sidebar folds this group away
GROUPS: dict[StrOrPromise, list[Page]] = {
    "": [
        Page("chat", _("Chat"), "forum"),
        Page("explore", _("Explore"), "query_stats"),
        Page("boards", _("Boards"), "dashboard"),
        Page("catalog", _("Catalog"), "table"),
        Page("notifications", _("Notifications"), "notifications"),
    ],
    DATA_TOOLS: [
        Page("editor", _("SQL editor"), "terminal"),
        Page("marts", _("Data marts"), "storefront"),
        Page("quality", _("Quality"), "verified"),
        Page("lineage", _("Lineage"), "account_tree"),
        Page("pipelines", _("Pipelines"), "schedule"),
        Page("schema_changes", _("Schema changes"), "difference"),
        Page("cdc", _("CDC"), "sync"),
        Page("incidents", _("Incidents"), "bug_report", useful=lambda actor: services_seen_by(actor).exists()),
        Page("api-docs", _("API docs"), "code"),
    ],
    _("Govern"): [
        Page("admin:index", _("Admin"), "shield_person", Role.STEWARD),
        Page("compliance", _("Compliance"), "policy", Role.STEWARD),
        Page("cost", _("Cost"), "payments", Role.ADMIN),
        Page("retention", _("Retention"), "auto_delete", Role.ADMIN),
        Page("status", _("Status"), "monitor_heart", Role.ADMIN),
        Page("mcp_clients", _("MCP"), "cable", Role.ADMIN),
    ],
    _("Help and account"): [
        Page("documents", _("Documents"), "menu_book"),
        Page("requests", _("My requests"), "approval"),
        Page("account", _("Account"), "person"),
    ],
}


@dataclass
class Link:
    name: str
    title: str
    icon: str
    href: str
    current: bool = False


def navigation(request: HttpRequest) -> dict[str, list[Link]]:
    """Return the user's links by their group's title. The one nearest above the request's path is `current`."""
    actor = actor_of(request, EntryPoint.PAGE)
    groups = {
        str(title): [
            Link(page.name, str(page.title), page.icon, reverse(page.name))
            for page in pages
            if actor.has_role(page.role) and page.useful(actor)
        ]
        for title, pages in GROUPS.items()
    }
    above = (link for links in groups.values() for link in links if _is_under(request.path, link.href))
    if nearest := max(above, key=lambda link: len(link.href), default=None):
        nearest.current = True
    return {title: links for title, links in groups.items() if links}


def admin_groups(request: HttpRequest) -> list[dict[str, object]]:
    """The same pages as groups of Unfold's sidebar, but for the admin site's home, which heads that sidebar."""
    return [
        {
            "title": title,
            "items": [
                {"title": link.title, "icon": link.icon, "link": link.href, "active": link.current}
                for link in links
                if link.name != "admin:index"
            ],
        }
        for title, links in navigation(request).items()
    ]


def _is_under(path: str, href: str) -> bool:
    return f"{path}/".startswith(f"{href.rstrip('/')}/")
