import pytest

from tests.support import shop
from tests.support.asking import load_workspace

GLOSSARY = [
    {"name": "fiscal year", "synonyms": ["회계연도"], "definition": "It starts in March."},
    {"name": "shop talk", "definition": "Has no links.", "source": "shop"},
    {
        "name": "big order",
        "definition": "A northern order of 100 or more.",
        "source": "shop",
        "tables": ["ORDERS"],
        "columns": ["customers.Region"],
        "condition": "amount >= 100 AND customers.region = 'north'",
    },
    {"name": "marker table", "definition": "MARKER", "source": "shop", "tables": ["marker_payroll"]},
    {"name": "marker column", "definition": "MARKER", "source": "shop", "columns": ["customers.audit_note"]},
    {
        "name": "marker condition",
        "definition": "MARKER",
        "source": "shop",
        "tables": ["customers"],
        "condition": "audit_note IS NULL",
    },
    {"name": "marker level", "definition": "MARKER", "source": "shop", "level": "confidential"},
    {"name": "marker source", "definition": "MARKER", "source": "other"},
    {"name": "marker draft", "definition": "MARKER", "state": "draft"},
    {"name": "marker retired", "definition": "MARKER", "state": "retired"},
]


@pytest.fixture
def workspace(tmp_path):
    """The shop with a glossary. `sam` stewards the shop, and `tess` another source; `nobody` has no grants."""
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    other = shop.sqlite_url(tmp_path / "other.db", "CREATE TABLE things (id INTEGER)")
    workspace["sources"][0]["stewards"] = ["sam"]
    workspace["sources"].append({"name": "other", "url": other, "stewards": ["tess"]})
    workspace["users"] += [{"name": "sam", "role": "steward"}, {"name": "tess", "role": "steward"}, {"name": "nobody"}]
    return workspace | {"glossary": GLOSSARY}


@pytest.fixture
def people(db, workspace, tmp_path):
    return load_workspace(workspace, tmp_path)
