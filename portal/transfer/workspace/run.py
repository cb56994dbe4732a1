"""What the sections share while one file is applied."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from catalog.models import Column, Source, Table
from catalog.models.schema import MART_STORE
from governance import curation
from governance.actors import Actor
from governance.identity.accounts import uses_provider
from governance.models import User
from portal.transfer.workspace.lookup import Index, at
from portal.transfer.workspace.schema import OnTable

E = TypeVar("E")
R = TypeVar("R")
M = TypeVar("M", bound=Model)


class Run:
    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.notes: list[str] = []  # what whoever applies the file should know
        self.sources = Index((source.name, source) for source in Source.objects.exclude(name=MART_STORE))
        self._users = Index((user.username, user) for user in User.objects.select_related("identity"))
        self._subjects: dict[str, str] = {}  # as the `users` section gives them, by user name
        self._groups = Index((group.name, group) for group in Group.objects.all())
        self._tables: dict[Source, Index[Table]] = {}
        self._defined: set[Hashable] = set()

    def each(self, section: str, entries: Sequence[E], apply: Callable[["Run", E], R]) -> list[R]:
        results = []
        for number, entry in enumerate(entries):
            with at(f"{section}[{number}]"):
                results.append(apply(self, entry))
        return results

    def save(self, obj: M, values: Mapping[str, Any], **relations: Iterable[Model]) -> M:
        for field, value in values.items():
            setattr(obj, field, value)
        return curation.save(self.actor, obj, relations=relations)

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

    def table(self, source: Source, name: str, key: str) -> Table:
        if source not in self._tables:
            self._tables[source] = tables_of(source)
        return self._tables[source].get(name, key)


def tables_of(source: Source) -> Index[Table]:
    present = source.tables.filter(present=True)
    return Index((name, table) for table in present for name in {table.short_name, f"{table.schema}.{table.name}"})


def columns_of(table: Table) -> Index[Column]:
    return Index((column.name, column) for column in table.columns.filter(present=True))
