import pytest

from governance.access import Access, On
from governance.access.dependencies import Dependency

# As 0.1.0 and 0.2.0 stored them, in fingerprints and in traces.
STORED = {
    "12": Dependency(On.TABLE, 12),
    "*": Dependency(On.CATALOG),
    "source:1": Dependency(On.SOURCE, 1),
    "term:2": Dependency(On.TERM, 2),
    "document:3": Dependency(On.DOCUMENT, 3),
    "example:4": Dependency(On.EXAMPLE, 4),
    "duty:5": Dependency(On.ROLE, user=5),
    "duty:5:service:6": Dependency(On.SERVICE, 6, user=5),
}


@pytest.mark.parametrize(("key", "dependency"), STORED.items(), ids=STORED)
def test_stored_keys_are_read_and_written_unchanged(key, dependency):
    assert Dependency.parse(key) == dependency
    assert dependency.on.key(dependency.id, user=dependency.user) == key


def test_ids_picks_one_kind():
    assert (On.TABLE.ids(STORED), On.TERM.ids(STORED)) == ([12], [2])


@pytest.mark.parametrize("key", ["board:1", "term:", "duty:5:board:6", "", "example:4"])
def test_a_fingerprint_with_a_key_that_cannot_be_checked_never_matches(key):
    assert Access({}).matches({"term:2": ""})
    assert not Access({}).matches({"term:2": "", key: ""})
