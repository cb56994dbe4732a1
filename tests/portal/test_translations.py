import re

import polib
import pytest

from tests.support.messages import KOREAN, ROOT, extract
from tests.support.programs import need

NAMED = re.compile(r"%\(\w+\)\w")


def test_every_string_has_its_korean(tmp_path):
    need("xgettext")
    catalogs = extract(tmp_path).values()
    assert [entry.msgid for catalog in catalogs for entry in catalog if not entry.translated()] == []


@pytest.mark.parametrize("domain", ["django", "djangojs"])
def test_the_compiled_translations_are_current_and_keep_their_placeholders(domain):
    catalog = polib.pofile(str(ROOT / KOREAN / f"{domain}.po"))
    assert catalog.to_binary() == (ROOT / KOREAN / f"{domain}.mo").read_bytes(), "run `make messages`"
    for entry in catalog:
        korean = entry.msgstr or entry.msgstr_plural[0]
        assert set(NAMED.findall(korean)) == set(NAMED.findall(entry.msgid_plural or entry.msgid)), entry.msgid
