import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agent.documents.library import library_of
from agent.llm import tokens
from agent.routes.fallback import look_up
from agent.tool_registry import ToolContext
from agent.tools.documents import fetch_doc, search_docs
from agent.turns import events
from catalog.errors import NotFound
from catalog.fields import Level
from catalog.models import Document, Source, Term
from governance.access.effective import Access, access_of
from governance.models import Grant, User
from portal.pages.knowledge import MOVED_PAGES
from tests.support.asking import apply_workspace, ask, client_of, tool_outputs
from tests.support.model_server import Say, call

POLICY = "Who gets money back.\n\n## Deadline\n\nReturn parcels promptly.\n\n### Abroad\n\nBy ship.\n\n## Fees\n\nNone."


@pytest.fixture
def policy(shop):
    return Document.objects.create(title="Refund policy", text=POLICY, source=Source.objects.get())


def context(actor, **options):
    return ToolContext(actor, access_of(actor), **options)


def slugs(asker, query):
    return [hit["slug"] for hit in search_docs(asker, query).value]


def test_a_section_is_found_fetched_with_its_subsections_and_cited(shop, policy):
    [hit] = search_docs(context(shop.mina), "parcels").value
    assert (hit["title"], hit["description"], hit["section"]) == ("Refund policy", "Who gets money back.", "Deadline")
    found = fetch_doc(context(shop.mina), hit["slug"], "deadline")
    assert [item["text"] for item in found.value] == ["Return parcels promptly.", "By ship."]
    assert found.citations[0]["link"] == f"/docs/{policy.pk}-refund-policy#deadline"
    with pytest.raises(NotFound, match="Deadline; Abroad; Fees"):
        fetch_doc(context(shop.mina), policy.slug, "Costs")


@pytest.mark.parametrize("hiding", ["level", "grant", "deletion"])
def test_a_hidden_document_is_gone_everywhere_and_its_answer_withheld(shop, policy, model, client, hiding):
    slug = policy.slug
    model.script(call("fetch_doc", slug=slug), Say("Return parcels promptly."))
    turn = ask(shop.mina, "Tell me about returning parcels")
    assert "By ship" in tool_outputs(model.requests[-1])[0]
    assert (turn["text"], turn["citations"][0]["link"]) == ("Return parcels promptly.", f"/docs/{slug}")
    policy.level = Level.CONFIDENTIAL
    {"level": policy.save, "grant": Grant.objects.all().delete, "deletion": policy.delete}[hiding]()
    client.force_login(shop.mina.user)
    assert slugs(context(shop.mina), "parcels") == []
    assert client.get(f"/docs/{slug}").status_code == 404
    assert "Refund policy" not in client.get("/docs").text
    shown = events.show_turn(shop.mina, turn["turn_id"])
    assert "promptly" not in shown["text"]
    assert shown["citations"] == []


def test_a_model_gets_nothing_above_its_ceiling_and_a_hidden_document_sways_no_score(shop, policy):
    assert slugs(context(shop.mina, ceiling=Level.PUBLIC), "parcels") == []
    with pytest.raises(NotFound):
        fetch_doc(context(shop.mina, ceiling=Level.PUBLIC), policy.slug)
    before = search_docs(context(shop.mina), "parcels").value
    Document.objects.create(title="Parcels", text="parcels", level=Level.RESTRICTED)
    assert search_docs(context(shop.mina), "parcels").value == before


def test_a_long_text_with_no_breaks_comes_in_parts_that_all_can_be_reached(shop):
    long = Document.objects.create(title="Long", text="가나다 " * 5000 + "zebra")
    first = fetch_doc(context(shop.mina), long.slug).value
    assert tokens.count(tokens.compact(first)) < 3000
    assert "Ask for one of the sections" in first[0]["text"]
    [hit] = search_docs(context(shop.mina), "zebra").value
    assert fetch_doc(context(shop.mina), long.slug, hit["section"]).value[-1]["text"].endswith("zebra")


def test_a_missing_manual_leaves_the_rest(shop, policy, settings, tmp_path):
    settings.STEWARD_MANUAL = tmp_path / "gone"
    assert slugs(context(shop.mina), "refund token") == [policy.slug]


def test_a_page_shows_html_and_images_as_text_and_survives_a_new_title(shop, client):
    text = "<b>bold</b> ![a <i> chart](https://example.com/a.png) [go](javascript:void(0))\n\n## 환불 기한"
    page = Document.objects.create(title="환불", text=text)
    assert client.get(f"/docs/{page.slug}").status_code == 302
    client.force_login(shop.mina.user)
    body = re.search("<article.*</article>", client.get(f"/docs/{page.pk}-old-title").text, re.DOTALL)[0]
    assert "<p>&lt;b&gt;bold&lt;/b&gt; a &lt;i&gt; chart [go](javascript:void(0))</p>" in body
    assert '<h2 id="환불-기한">' in body
    assert "환불 › 환불 기한" in client.get("/docs", {"q": "기한은"}).text


def test_the_manuals_links_and_images_work(shop, client):
    client.force_login(shop.mina.user)
    assert '<a href="/docs/tasks"><b>Common tasks</b>' in client.get("/docs").text
    assert 'href="/docs/approvals#access-requests"' in client.get("/docs/tasks").text
    assert 'src="/docs/images/chat.png"' in client.get("/docs/chat").text
    assert client.get("/docs/images/chat.png")["Content-Type"] == "image/png"


def test_no_link_in_the_manual_leads_nowhere():
    pages = library_of(Access({})).pages
    links = {link for page in pages.values() for link in re.findall(r'href="/docs/([\w-]+)#?([^"]*)"', page.html)}
    targets = {(slug, at) for slug, page in pages.items() for at in ["", *(each.anchor for each in page.passages)]}
    assert links - targets == set()


def test_a_stored_link_to_a_moved_page_leads_to_its_section(shop, client):
    client.force_login(shop.mina.user)
    assert client.get("/docs/lineage").url == "/docs/catalog#lineage"
    pages = library_of(Access({})).pages
    for old, new in MOVED_PAGES.items():
        slug, _mark, anchor = new.partition("#")
        assert old not in pages
        assert anchor in ["", *(each.anchor for each in pages[slug].passages)]


KOREAN = "# 환불\r\n기한은 한 달"


@pytest.mark.parametrize(
    ("data", "encoding", "refusal"),
    [
        pytest.param(KOREAN.encode("utf-8-sig"), "utf-8", "", id="bom"),
        pytest.param(KOREAN.encode("utf-16"), "utf-8", "", id="utf-16"),
        pytest.param(KOREAN.encode("cp949"), "cp949", "", id="cp949"),
        pytest.param(KOREAN.encode("cp949"), "utf-8", "not in UTF-8", id="cp949 as utf-8"),
        pytest.param(b"PK\x03\x04\x00", "utf-8", "not a text file", id="word"),
        pytest.param(b"a" * 200_001, "utf-8", "at most 200000 characters", id="long"),
        pytest.param(b" \r\n", "utf-8", "cannot be blank", id="blank"),
        pytest.param(None, "utf-8", "cannot be blank", id="nothing"),
    ],
)
def test_an_upload_is_read_as_saved_or_refused_with_the_reason(db, client, data, encoding, refusal):
    client.force_login(User.objects.create(username="root", role="admin"))
    file = {"file": SimpleUploadedFile("환불 안내.md", data)} if data else {}
    response = client.post("/admin/catalog/document/add/", {"encoding": encoding, "level": 1, **file})
    assert refusal in response.text
    stored = list(Document.objects.values_list("title", "text"))
    assert stored == ([] if refusal else [("환불 안내", "# 환불\n기한은 한 달")])


def test_rest_and_workspace_files_follow_the_curation_rules(shop, tmp_path):
    entry = {"title": "Guide", "text": "One.\n", "source": "shop"}
    people = apply_workspace(
        {"users": [{"name": "sam", "role": "steward"}], "documents": [entry | {"level": "restricted"}]}, tmp_path
    )
    apply_workspace({"documents": [entry | {"text": "Two."}]}, tmp_path)
    assert list(Document.objects.values_list("text", "level")) == [("Two.", Level.RESTRICTED)]
    sam, body = client_of(people.sam), {"title": "Guide", "text": "Mine."}
    assert client_of(shop.mina).post("/api/v1/documents", body, format="json").status_code == 403
    assert sam.post("/api/v1/documents", body | {"level": "restricted"}, format="json").status_code == 400
    assert [sam.post("/api/v1/documents", body, format="json").status_code for _ in range(2)] == [201, 400]
    assert [each["text"] for each in sam.get("/api/v1/documents").json()["results"]] == ["Mine."]


LOOK_UPS = {
    "How do I request access?": "/docs/tasks#request-access",
    "how can I reset my password": "/docs/tasks#change-or-reset",
    "접근 권한 신청은 어떻게 해?": "/docs/approvals#access-requests",
    "API 토큰 어떻게 만들어?": "/docs/tasks#create-or-revoke",
    "데이터베이스 연결하려면 어떻게 해야 하나요?": "/docs/tasks#connect-a-database",
    "사용자 초대하는 방법 알려줘": "/docs/tasks#add-or-invite",
    "What is a certified answer?": "/docs/questions#certified-answers",
    "행 필터가 뭐야?": "/docs/administration#row-filters",
    "what is our revenue": None,
    "what are our users": None,
    "what is the limit": None,
    "what is the number of users": None,
    "how do I bake a cake": None,
    "how do I get home": None,
    "매출 어떻게 돼?": None,
    "결제 방법별 매출": None,
    "grants": None,
}


@pytest.mark.parametrize(("message", "link"), LOOK_UPS.items())
def test_a_look_up_quotes_the_manual_or_nothing(message, link):
    found = look_up(Access({}), message, "en")
    if link:
        assert found[0].startswith("From the manual: [")
        assert found[1][0]["link"].startswith(link)
    else:
        assert found is None


def test_a_look_up_gives_a_term_only_when_its_name_is_the_whole_subject(shop, policy):
    term = Term.objects.create(name="churn", synonyms=["이탈 고객"], definition="No order in *90* days.")
    access = access_of(shop.mina)
    for message in ["What's churn?", 'what does "churn" mean', "이탈고객이 뭐야?", "이탈 고객이란?", "이탈 고객 뜻"]:
        text, _citations, fingerprint = look_up(access, message, "en")
        assert text.startswith("From the glossary: **churn**\n\nNo order in \\*90\\* days.")
    assert look_up(access, "what is churn in May", "en") is look_up(access, "이탈 고객 수가 뭐야", "en") is None
    quoted, _citations, of_document = look_up(access, "What is our refund policy?", "en")
    assert quoted.startswith(f"From a document: [Refund policy](/docs/{policy.slug})\n\n> Who gets money back.")
    for hidden in (term, policy):
        hidden.level = Level.RESTRICTED
        hidden.save()
    access = access_of(shop.mina)
    assert (look_up(access, "what is churn", "en"), access.matches(fingerprint), access.matches(of_document)) == (
        None,
        False,
        False,
    )
