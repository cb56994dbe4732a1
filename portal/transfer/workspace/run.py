"""What the sections share while one file is applied or exported."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from django.contrib.auth.models import Group
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from catalog.errors import Invalid, StewardError
from catalog.fields import Level
from catalog.models import Join, Source, Table
from catalog.models.schema import MART_STORE
from governance import curation
from governance.actors import Actor
from governance.curation.lookup import Index, Lookup
from governance.identity.accounts import uses_provider
from governance.models import User
from portal.transfer.workspace.schema import OnTable

E = TypeVar("E")
R = TypeVar("R")
M = TypeVar("M", bound=Model)
Entries = Iterator[dict[str, Any]]
_KEY_OF_FIELD = {
    "username": "name",
    "subject": "sso_subject",
    "is_active": "active",
    "expires_at": "expires",
    NON_FIELD_ERRORS: "",
}


@contextmanager
def at(place: str) -> Iterator[None]:
    """Report what goes wrong inside as `Invalid`, with its place in the file, such as `grants[2].hide`."""
    try:
        yield
    except ValidationError as error:
        faults = ValidationError(error.update_error_dict({})).message_dict
        lines = [
            f"{'.'.join(filter(None, [place, _KEY_OF_FIELD.get(field, field)]))}: {' '.join(messages)}"
            for field, messages in faults.items()
        ]
        raise Invalid("\n".join(lines)) from None
    except StewardError as error:
        raise Invalid(f"{place}: {error.message}", code=error.code) from None


class Run(Lookup):
    """One application of a file."""

    def __init__(self, actor: Actor) -> None:
        super().__init__(Source.objects.exclude(name=MART_STORE))
        self.actor = actor
        self.notes: list[str] = []  # what whoever applies the file should know
        self._users = Index((user.username, user) for user in User.objects.select_related("identity"))
        self._subjects: dict[str, str] = {}  # as the `users` section gives them, by user name
        self._groups = Index((group.name, group) for group in Group.objects.all())
        self._defined: set[Hashable] = set()
        self._place = ""
        self._places: dict[Model, str] = {}

    def each(self, section: str, entries: Sequence[E], apply: Callable[["Run", E], R]) -> list[R]:
        results = []
        for number, entry in enumerate(entries):
            self._place = f"{section}[{number}]"
            with at(self._place):
                results.append(apply(self, entry))
        return results

    def save(self, obj: M, values: Mapping[str, Any], **relations: Iterable[Model]) -> M:
        for field, value in values.items():
            setattr(obj, field, value)
        self._places[curation.save(self.actor, obj, relations=relations)] = self._place
        return obj

    def refuse(self, obj: Model, error: ValidationError) -> None:
        """Report a fault that shows only once the whole file is in, at the entry that saved the object."""
        # With no entry, it is a join that the file deletes, or a definition that a renaming has rewritten.
        with at(self._places.get(obj, "joins" if isinstance(obj, Join) else str(obj))):
            raise error

    def define(self, thing: Hashable, key: str = "name") -> None:
        """Refuse a second entry for one thing, which would silently undo the first."""
        if thing in self._defined:
            raise ValidationError({key: _("The file defines this twice. Keep one entry.")})
        self._defined.add(thing)

    def declare_user(self, name: str, subject: str) -> User:
        """Return the account that an entry of `users` means, unsaved if it is new."""
        user = self._users.find(name, "name") or self._users.add(name, User(username=name))
        self._subjects[user.username] = subject
        return self.user(name, "name")

    def user(self, name: str, key: str) -> User:
        """People may choose their name at a provider, so a name alone does not say whose such an account is."""
        user = self._users.get(name, key)
        if uses_provider(user) and user.identity.subject != self._subjects.get(user.username):
            message = _(
                "%(user)s logs in through single sign-on, where someone else may have taken that name. Give their"
                " entry in users the key sso_subject, with the subject that the provider has for the person you mean."
                " If it still fails, the account is someone else's."
            )
            raise ValidationError({key: message % {"user": user.username}})
        return user

    def group(self, name: str, key: str) -> Group:
        """Groups are made when they are named."""
        return self._groups.find(name, key) or self._groups.add(name, self.save(Group(), {"name": name}))

    def table_of(self, entry: OnTable) -> Table:
        return self.table(self.sources.get(entry.source, "source"), entry.table, "table")

    def named(self, model: Any, source: Source, name: str, key: str) -> Any:
        return self.user(name, key) if model is User else super().named(model, source, name, key)


class Export:
    """Gathers the notes for whoever runs the export."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def leave_out(self, obj: Model, reason: str) -> None:
        message = _("Left out: %(kind)s %(name)s. %(reason)s")
        self.notes.append(message % {"kind": obj._meta.verbose_name, "name": obj, "reason": reason})


def filled(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def level_name(level: int | None) -> str | None:
    return None if level is None else Level(level).name.lower()
