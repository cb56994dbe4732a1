import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from catalog.errors import Conflict, Invalid, NotFound, Refused
from catalog.fields import Level
from catalog.models import Table, Term
from governance import approvals
from governance.approvals import glossary
from governance.approvals.access_requests import request_access
from governance.gateway import run_query
from governance.models import AuditRecord, Grant, User

NEW = {"name": "churn", "definition": "Customers who left.", "source": "shop"}


def test_a_users_term_waits_for_a_steward_of_its_source(people):
    asked = glossary.create_term(people.mina, NEW | {"tables": ["Customers"]}, "We keep asking.")
    assert not Term.objects.filter(name="churn").exists()
    assert [approvals.count_waiting(each) for each in (people.sam, people.root, people.tess, people.omar)] == [
        1,
        1,
        0,
        0,
    ]
    for outsider in (people.tess, people.omar, people.mina):
        with pytest.raises(NotFound):
            approvals.approve(outsider, asked.pk)
    heard = []

    def listen(request, **signal):
        heard.append((request.request_id, request.outcome_text()))

    approvals.decided.connect(listen)
    try:
        approvals.approve(people.sam, asked.pk, "Good one.")
    finally:
        approvals.decided.disconnect(listen)
    made = Term.objects.get(name="churn")
    assert (made.source.name, made.tables, made.owner, made.state) == ("shop", ["customers"], "mina", "approved")
    assert heard == [(people.mina.request_id, "sam approved your request “Add the term churn”: Good one.")]
    trail = AuditRecord.objects.values_list("actor", "event")[:3]
    assert list(trail) == [("sam", "approval_granted"), ("sam", "object_created"), ("mina", "approval_requested")]


def test_a_request_is_made_once_and_closed_once(people):
    asked = glossary.create_term(people.mina, NEW)
    with pytest.raises(Conflict, match="asked for this already"):
        glossary.create_term(people.mina, NEW)
    with pytest.raises(Invalid, match="Give a reason"):
        approvals.reject(people.sam, asked.pk, " ")
    with pytest.raises(NotFound):
        approvals.withdraw(people.root, asked.pk)
    approvals.withdraw(people.mina, asked.pk)
    with pytest.raises(Conflict, match="Withdrawn"):
        approvals.approve(people.sam, asked.pk)


@pytest.mark.django_db(transaction=True)
def test_two_reviewers_at_once_make_one_grant(people):
    asked = request_access(people.nobody, "shop", "orders", "A report.")
    together = Barrier(2)

    def approve(_):
        together.wait()
        try:
            return approvals.approve(people.root, asked.pk).status
        except Conflict as error:
            return error.code
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(approve, range(2))) == ["already_decided", "approved"]
    assert Grant.objects.filter(user=people.nobody.user).count() == 1


def test_approving_never_undoes_a_later_edit(people):
    pk = Term.objects.get(name="shop talk").pk
    rewording = glossary.update_term(people.mina, pk, {"definition": "Mina's words."})
    synonym = glossary.update_term(people.omar, pk, {"synonyms": ["jargon"]})
    renaming = glossary.update_term(people.omar, pk, {"name": "patter"})
    deletion = glossary.delete_term(people.mina, pk)
    assert [change[2:] for change in approvals.changes(rewording)] == [("Has no links.", "Mina's words.")]
    glossary.update_term(people.sam, pk, {"definition": "Sam's words."})
    for stale in (rewording, deletion):
        assert "edited since, in: Definition" in approvals.review(people.sam, stale).obstacle
        with pytest.raises(Conflict, match="edited since"):
            approvals.approve(people.sam, stale.pk)
    approvals.approve(people.sam, synonym.pk)
    assert Term.objects.values_list("definition", "synonyms").get(pk=pk) == ("Sam's words.", ["jargon"])
    approvals.approve(people.sam, glossary.delete_term(people.omar, pk).pk)
    with pytest.raises(Conflict, match="deleted or moved"):
        approvals.approve(people.sam, renaming.pk)


def test_a_deactivated_requester_gets_nothing(people):
    asked = request_access(people.nobody, "shop", "orders", "A report.")
    User.objects.filter(username="nobody").update(is_active=False)
    with pytest.raises(Conflict, match="no longer active"):
        approvals.approve(people.root, asked.pk)
    assert approvals.reject(people.root, asked.pk, "Left.").status == "rejected"


def test_only_the_only_reviewer_approves_their_own_request_and_the_record_says_so(people):
    asked = request_access(people.root, "shop", "*", "To look around.")
    second = User.objects.create(username="second", role="admin")
    assert approvals.count_waiting(people.root) == 0
    with pytest.raises(Refused, match="your own request"):
        approvals.approve(people.root, asked.pk)
    User.objects.filter(pk=second.pk).update(is_active=False)
    assert approvals.count_waiting(people.root) == 1
    assert approvals.approve(people.root, asked.pk).self_approved
    assert json.loads(AuditRecord.objects.first().details)["self_approved"] is True


def test_an_admin_grants_access_for_the_days_that_they_choose(people):
    asked = request_access(people.nobody, "Shop", "ORDERS", "A report.", 30)
    assert not approvals.reviewable(people.sam).exists()
    gains = ["Every row of orders, with the columns id, customer_id, amount, ordered_on."]
    assert approvals.review(people.root, asked) == approvals.Review(gains)
    done = approvals.approve(people.root, asked.pk, options={"days": 7})
    assert done.outcome_text() == "root approved your request “Access to Shop.ORDERS for 7 days”."
    assert timedelta(6) < Grant.objects.get(pk=done.object_id).expires_at - timezone.now() <= timedelta(7)
    assert run_query(people.nobody, "shop", "SELECT count(*) FROM orders").rows == [[4]]


def test_lifting_a_limit_takes_the_reviewers_word_and_restrictions_can_keep_it(people):
    asked = request_access(people.mina, "shop", "customers", "All regions.")
    assert approvals.review(people.root, asked).warnings == [
        "It shows rows of customers outside their row filter: region = :region",
        "It shows columns of customers that are hidden from them: audit_note",
    ]  # the addresses are personal data, and so stay masked
    revealing = approvals.review(people.root, asked, {"reveal": ["email"]})
    assert revealing.warnings[2:] == ["It lifts their masks on customers: email"]
    limits = {"hide": ["audit_note"], "mask": {"email": "full"}}
    assert approvals.review(people.root, asked, limits | {"rows": "region = :region"}).warnings == []
    for options, error in (({}, Conflict), ({"hidden": ["name"]}, Invalid), ({"hide": ["nope"]}, Invalid)):
        with pytest.raises(error):
            approvals.approve(people.root, asked.pk, options=options)
    approvals.approve(people.root, asked.pk, options=limits | {"lift_limits": True})
    south = run_query(people.mina, "shop", "SELECT * FROM customers WHERE region = 'south'")
    assert south.rows == [[3, "MARKER-FILTERED", "south", "***"]]


def test_a_reviewer_is_told_of_a_wrong_name_or_a_low_clearance(people):
    asked = request_access(people.nobody, "shop", "ordrs", "A report.")
    assert "Similar names: orders." in approvals.review(people.root, asked).obstacle
    payroll = Table.objects.get(name="marker_payroll")
    payroll.level = Level.RESTRICTED
    payroll.save()
    with pytest.raises(Conflict, match="clearance"):
        approvals.approve(people.root, asked.pk, options={"table": "marker_payroll"})
    approvals.approve(people.root, asked.pk, options={"table": "orders"})
    assert people.nobody.user.grants.get().table.name == "orders"
