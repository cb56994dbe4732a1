import pytest

from tests.support import boards


@pytest.fixture
def office(db, tmp_path):
    return boards.load_office(tmp_path)


@pytest.fixture
def threads(transactional_db):
    """For a board of several tiles, which run on threads that must see what the test has stored."""
