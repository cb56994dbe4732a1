from datetime import date
from urllib.parse import quote

import pytest

from catalog.models import Table, Term
from catalog.semantic.calendar import Period
from governance.runtime.links import Link

CASES = [
    (Link.CHAT, [], "/ai/chat"),
    (Link.CHAT, ["t1"], "/ai/chat?thread=t1"),
    (
        Link.WHY,
        [{"metric": ["sales"], "filters": "team=R&D", "grain": "day"}, Period(date(2024, 3, 1), date(2024, 4, 1))],
        "/ai/chat?why="
        + quote('{"metric":"sales","filters":["team=R&D"],"after_start":"2024-03-01","after_end":"2024-03-31"}'),
    ),
    (Link.REQUESTS, [], "/requests"),
    (Link.ALERTS, [], "/notifications/alerts"),
    (Link.UNSUBSCRIBE, ["a:b"], "/unsubscribe/a:b"),
    (Link.INVITATION, [3, "t-1"], "/invitation/Mw/t-1"),
    (Link.DOCUMENT, [], "/docs"),
    (Link.DOCUMENT, ["marts"], "/docs/marts"),
    (Link.EXAMPLE, [3, "eu"], "/examples/3?entity=eu"),
    (Link.INCIDENT, [3], "/incidents/3"),
    (Link.BOARD, [3], "/boards/3"),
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
