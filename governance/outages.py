from django.utils.translation import gettext as _

from catalog.errors import Unavailable
from governance.actors import Actor
from governance.models import Role


def outage_as_told(actor: Actor, source: str, error: Unavailable) -> Unavailable:
    """Why a source is down names hosts and files, so only an admin is told."""
    if actor.has_role(Role.ADMIN):
        return error
    message = _("The source %(source)s cannot be reached. Try again later; an admin can test it to see why.")
    return Unavailable(message % {"source": source})
