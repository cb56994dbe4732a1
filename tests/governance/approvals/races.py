"""Run by test_postgresql.py on PostgreSQL: two services at once, the first held just after its audit record."""

# ruff: noqa: E402

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import django

django.setup()

from django.db import connection
from django.test import Client

from agent.models import Thread, Turn
from agent.turns import confirmations, threads
from agent.turns import services as turns
from catalog.errors import Conflict
from catalog.fields import Level
from catalog.models import Column, Table, Term
from governance import approvals, audit, curation
from governance.actors import Actor, EntryPoint
from governance.approvals import glossary
from governance.approvals.access_requests import request_access
from governance.models import ApprovalRequest, AuditRecord, Grant, User
from governance.sources.personal_columns import rule_on
from portal.admin.base import admin_url
from portal.management.server import migrate
from tests.support import shop as shop_data
from tests.support.asking import apply_workspace, ask, client_of, command, confirm
from tests.support.forms import form_on
from tests.support.programs import wait_until

turns.enqueue = confirmations.enqueue = lambda *turn: None
record, holding, holder = audit.record, threading.Event(), threading.local()


def someone_waits():
    with connection.cursor() as cursor:
        cursor.execute("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        return cursor.fetchone()[0]


def record_and_hold(*given, **details):
    entry = record(*given, **details)
    if vars(holder).pop("first", False):
        holding.set()
        wait_until(someone_waits)
    return entry


def race(first, second):
    """`second` starts once `first` holds the trail's lock, and `first` goes on once `second` waits for a lock."""

    def run(work):
        holder.first = work is first
        assert work is first or holding.wait(60)
        try:
            work()
        except Conflict as error:
            return error.code
        finally:
            connection.close()

    holding.clear()
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, [first, second]))


def describe_orders():
    table = Table.objects.get(name="orders")
    table.description = "Sales."
    curation.save(shop.root, table)


def rename_omar():
    omar = User.objects.get(username="omar")
    omar.first_name = "Omar"
    curation.save(shop.root, omar)


def asked_in_a_thread(table):
    mina = Actor(shop.mina.user, EntryPoint.REST)  # a request id of its own, which leads back to the thread
    turn = confirm(mina, command(mina, "request_access", source="shop", table=table, reason="A report."))
    return ApprovalRequest.objects.first().pk, turn["thread_id"]


migrate()
shop = apply_workspace(shop_data.workspace(shop_data.sqlite_url(Path.cwd() / "shop.db")), Path.cwd())
audit.record = record_and_hold
FINE = [None, None]

proposal = {"name": "churn", "definition": "Customers who left.", "source": "shop"}
assert race(lambda: glossary.create_term(shop.mina, proposal), describe_orders) == FINE

pk = ApprovalRequest.objects.get().pk
twice = race(lambda: approvals.approve(shop.root, pk), lambda: approvals.approve(shop.root, pk))
assert (twice, Term.objects.count()) == ([None, "already_decided"], 1)

pk = request_access(shop.omar, "shop", "orders", "A report.").pk
assert race(lambda: approvals.approve(shop.root, pk), rename_omar) == FINE

card = command(shop.mina, "create_glossary_term", name="x", definition="y")["actions"][0]["id"]
assert (
    race(lambda: confirmations.decide(shop.mina, card, True), lambda: confirmations.decide(shop.mina, card, True))
    == FINE
)
assert AuditRecord.objects.filter(event="action_decided").count() == 1

pk, thread = asked_in_a_thread("marker_payroll")
assert race(lambda: approvals.approve(shop.root, pk), lambda: threads.delete_thread(shop.mina, thread)) == FINE
assert not Thread.objects.filter(pk=thread).exists()

pk, thread = asked_in_a_thread("elsewhere")
ask(shop.mina, "/", {"thread_id": thread}, command={"tool": "delete_glossary_term", "arguments": {"name": "churn"}})
follow_up = turns.Question("And now?", thread)
assert race(lambda: approvals.reject(shop.root, pk, "No."), lambda: turns.start_turn(shop.mina, follow_up)) == FINE
assert Turn.objects.filter(thread=thread, text__contains="rejected").count() == 1


def browser():
    client = Client(HTTP_HOST="localhost")
    client.force_login(shop.root.user)
    return client


def sent_at_once(send, *bodies):
    answers = {}
    race(*(lambda place=place: answers.update({place: send(place, bodies[place])}) for place in (0, 1)))
    return [answers[place].status_code for place in (0, 1)]


tabs, page = [browser(), browser()], admin_url(User, "change", shop.omar.user.pk)
form = form_on(tabs[0].get(page))
deactivating = {name: value for name, value in form.items() if name != "is_active"}
assert sent_at_once(lambda at, body: tabs[at].post(page, body), deactivating, form | {"email": "o@a.io"}) == [302, 200]
assert User.objects.filter(username="omar", is_active=False, email="").exists()

api = client_of(shop.root)
api.defaults["HTTP_HOST"] = "localhost"
grant = {"user": shop.root.user.pk, "source": Table.objects.first().source_id, "table": None}
assert sent_at_once(lambda at, body: api.post("/api/v1/grants", body, "json"), grant, grant) == [201, 400]
assert Grant.objects.filter(user=shop.root.user).count() == 1

note = Column.objects.get(name="audit_note")
note.level = Level.RESTRICTED
assert race(lambda: curation.save(shop.root, note), lambda: rule_on(shop.root, [note.pk], personal=True)) == FINE
assert Column.objects.filter(pk=note.pk, level=Level.RESTRICTED, personal="confirmed").exists()

mina = f"/api/v1/users/{shop.mina.user.pk}"
patches = [{"is_active": False}, {"email": "m@a.io"}]
assert sent_at_once(lambda at, body: api.patch(mina, body, "json"), *patches) == [200, 200]
assert User.objects.filter(username="mina", is_active=False, email="m@a.io").exists()
