"""A service on a real git repository, with people who may approve, only see, and do neither."""

from types import SimpleNamespace

import pytest

from agent.incidents.models.incidents import Service
from governance import curation
from governance.actors import Actor, Door
from governance.models import User
from tests.support.repositories import make_repository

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
    return SimpleNamespace(**{name: Actor(user, Door.REST) for name, user in made.items()})


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "checkout", FILES)


@pytest.fixture
def service(people, repository):
    relations = {"viewers": [people.viewer.user], "approvers": [people.approver.user]}
    return curation.save(people.admin, Service(name="checkout", repository=str(repository)), relations=relations)
