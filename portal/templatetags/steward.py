from typing import Any

from django import template
from django.urls import reverse

register = template.Library()


@register.inclusion_tag("pages/ask_ai.html")
def ask_ai(**context: object) -> dict[str, Any]:
    """A button that opens the assistant with this page's context, as in `{% ask_ai page="catalog" table=name %}`."""
    return {"href": reverse("chat", query={name: str(value) for name, value in context.items() if value})}
