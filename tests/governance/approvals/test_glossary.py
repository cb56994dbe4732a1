import pytest

from agent.tool_registry import ToolContext
from agent.tools.glossary import search_glossary
from catalog.errors import Invalid, StewardError
from catalog.fields import Level
from catalog.models import Column, Term
from governance import curation
from governance.access.effective import access_of
from governance.approvals import glossary
from governance.models import ApprovalRequest, AuditRecord
from portal.admin.base import admin_url
from tests.support.asking import apply_workspace

MINAS = {"fiscal year", "shop talk", "big order"}
FAULTS = [
    ({"name": " "}, "name: "),
    ({"name": "Fiscal  Year", "source": ""}, "There is a term named"),
    ({"definition": "x" * 4001}, "definition: "),
    ({"definition": "a\0b"}, "definition: "),
    ({"synonyms": ["x" * 101]}, "synonyms: "),
    ({"source": "", "tables": ["orders"]}, "Choose the source"),
    ({"columns": ["amount"]}, "as table.column"),
    ({"columns": ["orders.nope"]}, "No column named orders.nope"),
    ({"condition": "amount > 1"}, "Link the tables"),
    ({"tables": ["orders"], "condition": "amount >"}, "not a SQL expression"),
    ({"tables": ["orders"], "condition": "SUM(amount) > 1"}, "condition on one row"),
    ({"tables": ["orders"], "condition": "amount"}, "condition on one row"),
    ({"tables": ["orders"], "condition": "id IN (SELECT id FROM customers)"}, "no subquery"),
    ({"tables": ["orders"], "condition": "region = 'north'"}, "no column named region"),
    ({"tables": ["orders"], "condition": "no_such_function(amount) = 1"}, "condition: "),
    ({"tables": ["orders", "customers"], "condition": "id = 1"}, "as table.column"),
    ({"level": Level.CONFIDENTIAL}, "above your clearance"),
]


def seen(actor):
    return {term.name for term in access_of(actor).terms}


def term(name):
    return Term.objects.get(name=name)


def refusal(call, *arguments):
    with pytest.raises(StewardError) as caught:
        call(*arguments)
    return caught.value.code, caught.value.message


def test_a_user_sees_a_term_only_with_all_that_it_is_built_on(people):
    assert seen(people.nobody) == seen(people.root) == {"fiscal year"}
    assert seen(people.mina) == MINAS
    assert seen(people.omar) == MINAS | {"marker table", "marker column", "marker condition"}
    assert (term("big order").tables, term("big order").columns) == (["orders"], ["customers.region"])


def test_a_steward_curates_their_sources_and_general_terms_up_to_their_clearance(people):
    curated = set(curation.visible(people.sam, Term).values_list("name", flat=True))
    assert set(Term.objects.values_list("name", flat=True)) - curated == {"marker level", "marker source"}
    assert not curation.visible(people.omar, Term).exists()
    assert isinstance(glossary.update_term(people.tess, term("fiscal year").pk, {"owner": "Finance"}), Term)


def test_a_term_whose_column_left_the_source_is_closed_and_can_be_retired(people):
    amount = Column.objects.get(name="amount")
    amount.present = False
    amount.save()
    assert "big order" not in seen(people.omar)
    assert glossary.update_term(people.sam, term("big order").pk, {"state": "retired"}).state == "retired"


def test_a_faulty_term_is_refused_alike_for_a_steward_and_a_user(people):
    for actor in (people.sam, people.omar):
        for values, expected in FAULTS:
            with pytest.raises(Invalid, match=expected):
                glossary.create_term(actor, {"name": "new", "definition": "New.", "source": "shop"} | values)
    assert not ApprovalRequest.objects.exists()


def test_hidden_names_get_the_same_answers_as_names_that_do_not_exist(people):
    def answers(name, table, column, source):
        new = {"name": "new", "definition": "New.", "source": "shop"}
        drafts = [
            {"tables": [table]},
            {"columns": [f"customers.{column}"]},
            {"tables": ["customers"], "condition": f"{column} = 1"},
            {"source": source},
        ]
        found = [refusal(glossary.create_term, people.mina, new | draft) for draft in drafts]
        text = str([*found, refusal(glossary.find_term, people.mina, name)])
        for word in (name, table, column, source):
            text = text.replace(word, "?")
        return text

    assert answers("marker table", "marker_payroll", "audit_note", "other") == answers("w w", "xx", "yy", "zz")
    hidden = term("marker level")
    for actor in (people.mina, people.sam):
        assert refusal(glossary.delete_term, actor, hidden.pk) == refusal(glossary.delete_term, actor, 999)
        glossary.create_term(actor, {"name": "marker level", "definition": "Mine.", "source": "shop"})


def test_a_steward_finds_no_term_above_their_clearance_in_the_queue_or_the_trail(people, client):
    glossary.update_term(people.omar, term("marker table").pk, {"definition": "MARKER 2"})
    glossary.update_term(people.root, term("marker table").pk, {"level": Level.RESTRICTED})
    glossary.update_term(people.root, term("marker level").pk, {"definition": "Harmless.", "level": Level.INTERNAL})
    client.force_login(people.sam.user)
    for model in (Term, ApprovalRequest, AuditRecord):
        assert "marker table" not in client.get(admin_url(model)).text
    assert "marker level" not in client.get(admin_url(AuditRecord)).text  # its records hold what was confidential
    assert "big order" in client.get(admin_url(AuditRecord)).text


def test_a_stored_listing_is_withheld_once_a_term_in_it_is_hidden(people):
    stored = access_of(people.mina).catalog_fingerprint
    glossary.create_term(people.root, {"name": "new", "definition": "New."})
    assert access_of(people.mina).matches(stored)
    glossary.update_term(people.root, term("shop talk").pk, {"level": Level.RESTRICTED})
    assert not access_of(people.mina).matches(stored)


def test_search_finds_visible_terms_by_any_word_and_keeps_to_the_ceiling(people):
    def found(query, **options):
        context = ToolContext(people.mina, access_of(people.mina), **options)
        return [row["term"] for row in search_glossary(context, query).value]

    assert found(None) == sorted(MINAS)
    assert (found("회계연도가 뭐야"), found("northern orders"), found("marker")) == (["fiscal year"], ["big order"], [])
    assert found(None, ceiling=Level.PUBLIC) == []


def test_applying_a_glossary_again_changes_nothing_and_lowers_no_level(people, workspace, tmp_path):
    glossary.update_term(people.root, term("big order").pk, {"level": Level.RESTRICTED})
    records = AuditRecord.objects.filter(object_type="catalog.term")
    before = records.count()
    apply_workspace(workspace, tmp_path)
    assert (records.count(), term("big order").level) == (before, Level.RESTRICTED)
    faulty = {"name": "x", "definition": "y", "source": "shop", "tables": "nope"}
    with pytest.raises(Invalid, match=r"glossary\[0\].tables: No table named nope"):
        apply_workspace({"glossary": [faulty]}, tmp_path)
