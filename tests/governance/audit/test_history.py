"""An object's History tab, as a steward who did not make the changes sees it."""

import pytest

from catalog.fields import Level
from catalog.models import Document, Term
from governance import curation
from portal.admin.base import admin_url
from tests.support.asking import client_of

WITHHELD = "Only an admin can read the details"


def history(client, actor, obj):
    client.force_login(actor.user)
    return client.get(admin_url(type(obj), "history", obj.pk)).text


@pytest.mark.parametrize(
    "make",
    [lambda: Term(name="churn", definition="MARKER"), lambda: Document(title="Plans", text="MARKER")],
    ids=["term", "document"],
)
def test_what_belongs_to_no_source_has_its_history_for_every_steward(world, client, make):
    obj = curation.save(world.admin, make())
    assert "MARKER" in history(client, world.steward, obj)
    found = client_of(world.steward).get("/api/v1/audit", {"object_type": obj._meta.label_lower, "object_id": obj.pk})
    assert [each["event"] for each in found.json()["results"]] == ["object_created"]


@pytest.mark.parametrize("narrower", ["level", "source"])
def test_what_was_once_beyond_a_steward_is_listed_without_its_details(world, client, narrower):
    was = {"level": Level.RESTRICTED} if narrower == "level" else {"source": world.payroll}
    term = curation.save(world.admin, Term(name="MARKER name", definition="MARKER", **was))
    term.name, term.definition, term.level, term.source = "churn", "Leaving.", Level.INTERNAL, None
    curation.save(world.admin, term)
    page = history(client, world.steward, term)
    assert (page.count(WITHHELD), "MARKER" in page) == (2, False)
    assert "MARKER" not in client_of(world.steward).get("/api/v1/audit").text
    assert WITHHELD not in history(client, world.admin, term)
