"""The rules for users, groups and who stewards which source."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from guardian.models import UserObjectPermission
from guardian.shortcuts import assign_perm

from catalog.errors import Conflict
from catalog.models import Source
from governance.actors import STEWARDSHIP
from governance.curation.registry import Relation, Rule, register
from governance.models import Role, User


def _stewardships(**lookups: Any) -> QuerySet[UserObjectPermission]:
    return UserObjectPermission.objects.filter(permission__codename=STEWARDSHIP.split(".")[1], **lookups)


def _source_steward_pairs(ids: list[int]) -> list[tuple[int, int]]:
    return [(int(held.object_pk), held.user_id) for held in _stewardships(object_pk__in=map(str, ids))]


def _steward_source_pairs(ids: list[int]) -> list[tuple[int, int]]:
    return [(held.user_id, int(held.object_pk)) for held in _stewardships(user_id__in=ids)]


def _set_stewards(source: Source, users: list[User]) -> None:
    _stewardships(object_pk=source.pk).delete()
    for user in users:
        assign_perm(STEWARDSHIP, user, source)


def _set_sources(user: User, sources: list[Source]) -> None:
    _stewardships(user=user).delete()
    for source in sources:
        assign_perm(STEWARDSHIP, user, source)


def _memberships(owner: str, other: str, ids: list[int]) -> Iterable[tuple[int, int]]:
    return User.groups.through.objects.filter(**{f"{owner}_id__in": ids}).values_list(owner, other)


STEWARDS = Relation(User, _source_steward_pairs, _set_stewards)
SOURCES = Relation(Source, _steward_source_pairs, _set_sources)
GROUPS = Relation(Group, partial(_memberships, "user", "group"), lambda user, groups: user.groups.set(groups))
MEMBERS = Relation(User, partial(_memberships, "group", "user"), lambda group, users: group.user_set.set(users))


def _admins() -> QuerySet[User]:
    return User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk")


def _is_last_admin(user: User) -> bool:
    return list(_admins()[:2]) == [user]


def _last_admin_message() -> str:
    return _("This is the last active admin. Make someone else an admin first.")


def _prepare_user(user: User) -> None:
    if not user.password:
        user.set_unusable_password()


def _validate_user(user: User, stored: User | None) -> None:
    user.follow_role()
    if stored and _is_last_admin(stored) and not (user.role == Role.ADMIN and user.is_active):
        raise ValidationError({"is_active" if user.role == Role.ADMIN else "role": _last_admin_message()})


def _spare_last_admin(user: User) -> None:
    if _is_last_admin(user):
        raise Conflict(_last_admin_message(), code="last_admin")


def register_rules() -> None:
    register(Group, Rule(relations={"members": MEMBERS}))
    register(
        User,
        Rule(
            kept=("last_login", "date_joined"),
            relations={"groups": GROUPS, "stewarded_sources": SOURCES},
            prepare=_prepare_user,
            lock=_admins,
            validate=_validate_user,
            before_delete=_spare_last_admin,
        ),
    )
