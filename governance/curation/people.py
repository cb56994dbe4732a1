"""The rules for users, groups and who stewards which source."""

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from guardian.shortcuts import assign_perm, get_objects_for_user, get_users_with_perms, remove_perm

from catalog.errors import Conflict
from catalog.models import Source
from governance.actors import STEWARDSHIP
from governance.curation.rules import Relation, Rule, register
from governance.models import Role, User


def _stewards_of(source: Source) -> QuerySet[User]:
    return get_users_with_perms(source, with_group_users=False, only_with_perms_in=[STEWARDSHIP.split(".")[1]])


def _set_stewards(source: Source, users: list[User]) -> None:
    remove_perm(STEWARDSHIP, _stewards_of(source), source)
    for user in users:
        assign_perm(STEWARDSHIP, user, source)


def _sources_of(user: User) -> QuerySet[Source]:
    return get_objects_for_user(
        user, STEWARDSHIP, Source, use_groups=False, with_superuser=False, accept_global_perms=False
    )


def _set_sources(user: User, sources: list[Source]) -> None:
    remove_perm(STEWARDSHIP, user, _sources_of(user))
    for source in sources:
        assign_perm(STEWARDSHIP, user, source)


STEWARDS = Relation(_stewards_of, _set_stewards)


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
    groups = Relation(lambda user: user.groups.all(), lambda user, groups: user.groups.set(groups))
    members = Relation(lambda group: group.user_set.all(), lambda group, users: group.user_set.set(users))
    register(Group, Rule(relations={"members": members}))
    register(
        User,
        Rule(
            kept=("last_login", "date_joined"),
            relations={"groups": groups, "stewarded_sources": Relation(_sources_of, _set_sources)},
            prepare=_prepare_user,
            lock=_admins,
            validate=_validate_user,
            before_delete=_spare_last_admin,
        ),
    )
