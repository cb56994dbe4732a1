"""Keeps a process with another secret key from writing: its records would break the audit trail for good."""

from django.db import transaction
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from catalog.errors import Conflict
from governance import audit
from governance.actors import Actor
from governance.audit.verification import follows
from governance.models import AuditRecord
from governance.models.operations import KeyMark


def require_key() -> None:
    """The first process to start marks the database with its key, if the trail so far was written under it."""
    mark = KeyMark.objects.first()
    if mark is None and wrote_the_trail():
        mark = KeyMark.objects.get_or_create(pk=1, defaults={"digest": _digest()})[0]
    if mark is None or mark.digest != _digest():
        message = _(
            "This database belongs to another secret key. Give every process the same STEWARD_SECRET_KEY: a generated"
            " key is in the file secret_key in the first process's STEWARD_HOME. If the key is lost for good, run"
            " `steward adopt_key`."
        )
        raise Conflict(message, code="other_secret_key")


@transaction.atomic
def adopt_key(actor: Actor) -> None:
    KeyMark.objects.update_or_create(pk=1, defaults={"digest": _digest()})
    audit.record(actor, audit.Event.KEY_ADOPTED)


def _digest() -> str:
    return salted_hmac("steward.key", "", algorithm="sha256").hexdigest()


def wrote_the_trail() -> bool:
    match list(AuditRecord.objects.all()[:2]):
        case [last, before]:
            return follows(last, before.digest)
        case [only] if only.number == 1:
            return follows(only, "")
    return True
