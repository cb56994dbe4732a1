import pytest

from catalog.models import Table, Term
from governance.runtime.links import Link

CASES = [
    (Link.CHAT, [], "/ai/chat"),
    (Link.CHAT, ["t1"], "/ai/chat?thread=t1"),
    (Link.REQUESTS, [], "/requests"),
    (Link.DOCUMENT, [], "/docs"),
    (Link.DOCUMENT, ["marts"], "/docs/marts"),
    (Link.EXAMPLE, [3, "eu"], "/examples/3?entity=eu"),
    (Link.INCIDENT, [3], "/incidents/3"),
    (Link.MART, [3], "/marts/3"),
    (Link.PIPELINE, [3], "/pipelines/3"),
    (Link.SAVED_QUERY, [3], "/sql-editor?saved=3"),
    (Link.QUALITY, ["a&b"], "/quality?catalog=a%26b"),
    (Link.LINEAGE, ["shop", "orders", ""], "/lineage?catalog=shop&table=orders"),
    (Link.PERSONAL_COLUMNS, [3], "/admin/catalog/personalcolumn/?source=3"),
    (Link.NEW_SOURCE, ["erp"], "/admin/catalog/source/add/?name=erp"),
    (Link.SEARCH, [Table, None], "/admin/catalog/table/"),
    (Link.SEARCH, [Table, "orders"], "/admin/catalog/table/?q=orders"),
    (Link.EDIT, [Term, 3], "/admin/catalog/term/3/change/"),
]


@pytest.mark.parametrize("link", Link)
def test_each_link_leads_to_its_page(link):
    cases = [(subject, url) for each, subject, url in CASES if each is link]
    assert cases
    assert [link.to(*subject) for subject, _url in cases] == [url for _subject, url in cases]
