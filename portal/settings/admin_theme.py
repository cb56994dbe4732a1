"""How Unfold draws the admin site. Imported by the settings, so it loads no models."""

from typing import Any

from django.utils.translation import gettext_lazy as _

# The teal of the chat page.
_PRIMARY = {
    "50": "#f0faf8",
    "100": "#d5f2ed",
    "200": "#a9e6dc",
    "300": "#7bdccd",
    "400": "#4fd1c0",
    "500": "#1fae9e",
    "600": "#0f766e",
    "700": "#0d625c",
    "800": "#0f4f4a",
    "900": "#14322f",
    "950": "#0a211f",
}

UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "Steward",
    "SITE_HEADER": "Steward",
    "SITE_SUBHEADER": _("Administration"),
    "SITE_ICON": "/static/steward/logo.svg",
    "SITE_FAVICONS": [{"rel": "icon", "href": "/static/steward/logo.svg"}],
    "SITE_URL": None,
    "SHOW_HISTORY": False,  # each object has a History tab instead
    "COLORS": {"primary": _PRIMARY},
    "STYLES": ["/static/admin-theme/admin.css", "/static/steward/css/panel.css", "/static/admin-theme/oversight.css"],
    "SCRIPTS": ["/static/admin-theme/admin.js"],
    "DASHBOARD_CALLBACK": "portal.admin.home.overview",
    "SIDEBAR": {"navigation": "portal.admin.sidebar.sidebar"},
}
