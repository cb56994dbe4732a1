"""The rules for documents. A steward curates those of their sources and of none, up to their clearance."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.fields import Level
from catalog.models import Document
from governance.actors import Actor
from governance.curation.rules import Rule, register, visible
from governance.curation.terms import check_level, within_reach
from governance.models import Role


def _check_author(actor: Actor, document: Document, stored: Document | None) -> None:
    check_level(actor, document.level)
    moved = not stored or (stored.title, stored.source_id) != (document.title, document.source_id)
    namesakes = visible(actor, Document).filter(title__iexact=document.title, source=document.source)
    if moved and namesakes.exclude(pk=document.pk).exists():
        message = _("There is a document titled %(title)s already. Change that one, or choose another title.")
        raise ValidationError({"title": message % {"title": document.title}})


def register_rules() -> None:
    register(
        Document,
        Rule(
            Role.STEWARD,
            "source",
            stewarded=within_reach,
            validate_for=_check_author,
            confidential=lambda document: document.level > Level.INTERNAL,
        ),
    )
