import pytest
from guardian.shortcuts import assign_perm

from catalog.models import Source
from governance.actors import STEWARDSHIP
from tests.support import shop
from tests.support.asking import apply_workspace


@pytest.fixture
def team(db, tmp_path):
    """The shop, with `root` and the stewards `sam` and `kim` seeing everything, and `lee` only the north."""
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    workspace["users"][2]["groups"] = ["everything"]
    workspace["users"] += [
        {"name": "sam", "role": "steward", "groups": ["everything"]},
        {"name": "kim", "role": "steward", "groups": ["everything"]},
        {"name": "lee", "role": "steward", "groups": ["north"], "attributes": {"region": "north"}},
    ]
    people = apply_workspace(workspace, tmp_path)
    source = Source.objects.get(name="shop")
    for steward in (people.sam, people.kim, people.lee):
        assign_perm(STEWARDSHIP, steward.user, source)
    people.source = source
    return people
