import json

import pytest
from guardian.shortcuts import assign_perm

from catalog.models import Source
from fewshot.models import EvaluationCase
from governance.actors import STEWARDSHIP
from tests.support import shop as shop_data
from tests.support.asking import load_workspace

COUNT = "SELECT count(*) FROM orders"
QUESTIONS = [
    {"id": "count", "db": "shop", "question": "How many orders came?", "gold_sql": [COUNT], "category": "easy"},
    {"id": "most", "db": "shop", "question": "Largest order?", "gold_sql": ["SELECT max(amount) FROM orders"]},
    {"id": "sky", "db": "shop", "question": "Why is the sky blue?", "category": "trivia"},
]
JSONL = "\n".join(map(json.dumps, QUESTIONS))


@pytest.fixture
def shop(db, tmp_path):
    """With `sam`, who stewards the shop and sees all of it, and `tess`, who stewards nothing."""
    workspace = shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db"))
    workspace["users"] += [
        {"name": "sam", "role": "steward", "groups": ["everything"]},
        {"name": "tess", "role": "steward"},
    ]
    workspace["sources"][0]["stewards"] = ["sam"]
    return load_workspace(workspace, tmp_path)


@pytest.fixture
def team(db, tmp_path):
    """The shop, with `root` and the stewards `sam` and `kim` seeing everything, and `lee` only the north."""
    workspace = shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db"))
    workspace["users"][2]["groups"] = ["everything"]
    workspace["users"] += [
        {"name": "sam", "role": "steward", "groups": ["everything"]},
        {"name": "kim", "role": "steward", "groups": ["everything"]},
        {"name": "lee", "role": "steward", "groups": ["north"], "attributes": {"region": "north"}},
    ]
    people = load_workspace(workspace, tmp_path)
    source = Source.objects.get(name="shop")
    for steward in (people.sam, people.kim, people.lee):
        assign_perm(STEWARDSHIP, steward.user, source)
    people.source = source
    return people


def case(*keys, question="What do we have?", **fields):
    return EvaluationCase(source=Source.objects.get(name="shop"), question=question, gold_sql=list(keys), **fields)
