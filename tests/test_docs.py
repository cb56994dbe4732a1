import io
import re

import pytest
from django.core.management import call_command

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_every_variable_is_documented():
    read = set(re.findall(r'\(\s*"(STEWARD_\w+|\w+_URL)"', text_of(ROOT / "portal/settings/__init__.py")))
    assert read == set(re.findall(r"^\| `(?!STEWARD_OIDC_)(\w+)`", text_of(ROOT / "docs/configuration.md"), re.M))


def test_the_tool_reference_is_current():
    call_command("tools", stdout=(printed := io.StringIO()))
    assert text_of(ROOT / "docs/tools.md") == printed.getvalue(), "run `steward tools > docs/tools.md`"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http|/)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", text_of(page))):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
