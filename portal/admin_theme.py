"""How Unfold draws the admin site. Imported by the settings, so it loads no models."""

from typing import Any

UNFOLD: dict[str, Any] = {"SITE_TITLE": "Steward", "SITE_HEADER": "Steward"}
