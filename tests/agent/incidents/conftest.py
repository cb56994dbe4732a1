"""A service on a real git repository, with people who may approve, only see, and do neither."""

import shutil
from types import SimpleNamespace

import pytest

from agent.incidents.models import Service
from governance import curation
from governance.actors import Actor, EntryPoint
from governance.models import User
from tests.support.github import GitHub
from tests.support.repositories import make_repository
from tests.support.slack import Slack

FILES = {
    "shop/__init__.py": "",
    "shop/totals.py": "def average(amounts):\n    return sum(amounts) / len(amounts)\n",
    "shop/views.py": 'from shop.totals import average\n\n\ndef summary(cart):\n    return {"average": average(cart)}\n',
}
TRACE = """Traceback (most recent call last):
  File "/srv/app/shop/views.py", line 5, in summary
    return {"average": average(cart)}
  File "/srv/app/shop/totals.py", line 2, in average
    return sum(amounts) / len(amounts)
ZeroDivisionError: division by zero"""


@pytest.fixture
def people(db):
    """As actors: `people.admin`, and the plain users `approver`, `viewer` and `outsider`."""
    roles = {"admin": "admin", "approver": "user", "viewer": "user", "outsider": "user"}
    made = {name: User.objects.create(username=name, role=role) for name, role in roles.items()}
    return SimpleNamespace(**{name: Actor(user, EntryPoint.REST) for name, user in made.items()})


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return make_repository(tmp_path_factory.mktemp("original"), FILES)


@pytest.fixture
def repository(original, tmp_path):
    return shutil.copytree(original, tmp_path / "checkout")


@pytest.fixture
def service(people, repository):
    relations = {"viewers": [people.viewer.user], "approvers": [people.approver.user]}
    return curation.save(people.admin, Service(name="checkout", repository=str(repository)), relations=relations)


def connect(service, stand_in):
    Service.objects.filter(pk=service.pk).update(**stand_in.settings)
    service.refresh_from_db()
    return stand_in


@pytest.fixture
def slack(service, monkeypatch):
    """Each of `people` is the member `U` + their name in capitals. `slack.waits` are the SDK's pauses, not taken."""
    for user in User.objects.all():
        User.objects.filter(pk=user.pk).update(slack_id=f"U{user.username.upper()}")
    with Slack() as stand_in:
        stand_in.waits = []
        monkeypatch.setattr("slack_sdk.http_retry.builtin_handlers.time", SimpleNamespace(sleep=stand_in.waits.append))
        yield connect(service, stand_in)


@pytest.fixture
def github(service, repository):
    with GitHub(repository) as stand_in:
        yield connect(service, stand_in)
