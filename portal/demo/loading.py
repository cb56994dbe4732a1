"""Puts the demo into an installation, and keeps its generated passwords."""

import json
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import check_password
from django.contrib.auth.models import Group
from django.db import transaction
from django.utils import timezone

from catalog.models import Source
from governance.actors import Actor, EntryPoint
from governance.curation.lookup import fold
from governance.identity.accounts import set_own_password
from governance.models import User
from portal.demo import activity, data
from portal.transfer.workspace import apply_plan, plan_file, read_workspace

WORKSPACE = Path(__file__).with_name("workspace.yaml")
LOGINS = "logins.json"


def load_demo() -> dict[str, str] | None:
    """Load it, unless that would overwrite something, and bring its daily figures up to date.

    Return the generated passwords that still work, by user; None if this installation has no demo.
    """
    folder = settings.STEWARD_HOME / "demo"
    if not _names_are_taken():
        folder.mkdir(mode=0o700, exist_ok=True)
        _generate(folder)
        passwords = _apply(folder)
        activity.load_incident(folder)
        activity.start_work()
        return passwords
    if not (folder / LOGINS).exists():
        return None
    _generate(folder)
    return _still_working(json.loads((folder / LOGINS).read_text()))


def _still_working(passwords: dict[str, str]) -> dict[str, str]:
    stored = dict(User.objects.filter(username__in=passwords, is_active=True).values_list("username", "password"))
    with ThreadPoolExecutor() as pool:  # each takes a third of a second, outside Python's lock
        checks = {name: pool.submit(check_password, passwords[name], stored[name]) for name in stored}
    return {name: word for name, word in passwords.items() if name in checks and checks[name].result()}


def _names_are_taken() -> bool:
    demo = read_workspace(WORKSPACE)
    names = [
        (Source.objects.values_list("name", flat=True), [source.name for source in demo.sources]),
        (User.objects.values_list("username", flat=True), [user.name for user in demo.users]),
        (Group.objects.values_list("name", flat=True), [group for user in demo.users for group in user.groups]),
    ]
    return any(set(map(fold, taken)) & set(map(fold, wanted)) for taken, wanted in names)


def _generate(folder: Path) -> None:
    today = timezone.localdate()
    data.generate(folder / "tpch.duckdb")
    data.generate_crm(folder / "crm.sqlite3", today)
    data.generate_games(folder / "games.sqlite3", today)


def _apply(folder: Path) -> dict[str, str]:
    actor = Actor.operator()
    plan = plan_file(actor, shutil.copyfile(WORKSPACE, folder / WORKSPACE.name))
    passwords = {user.name: secrets.token_hex(8) for user in plan.workspace.users}
    with transaction.atomic():
        for user in apply_plan(actor, plan).users:
            set_own_password(Actor(user, EntryPoint.COMMAND, actor.request_id), passwords[user.username])
        # Before the commit, so that no user exists whose password was not kept.
        (folder / LOGINS).touch(mode=0o600)
        (folder / LOGINS).write_text(json.dumps(passwords))
    return passwords
