import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from catalog.semantic.requests import MetricRequest
from governance.workbench import pipelines
from governance.workbench.boards import services as boards
from governance.workbench.delivery import alerts, inbox, outbox
from governance.workbench.models.delivery import Delivery
from governance.workbench.models.jobs import Schedule
from portal.settings.variables import mail_server
from tests.support import shop as shop_data
from tests.support.asking import load_workspace
from tests.support.jobs import run_jobs
from tests.support.mail import MailServer
from tests.support.slack import Slack

SITE = "http://127.0.0.1:8000"
NORTH, SOUTH = 1, 3  # a customer in each


def workspace(url):
    """The shop, with dates, addresses and `nora`, who has no grant."""
    made = shop_data.workspace(url)
    made["metrics"][0]["date_column"] = "ordered_on"
    made["metrics"].append(
        {"name": "marker pay", "source": "shop", "table": "marker_payroll", "aggregate": "SUM(marker_salary)"}
    )
    made["dimensions"].append({"name": "email", "source": "shop", "table": "customers", "column": "email"})
    made["users"].append({"name": "nora"})
    for user in made["users"]:
        user |= {"email": f"{user['name']}@example.com", "slack_id": f"U{user['name'].upper()}"}
    return made


@pytest.fixture
def shop(transactional_db, tmp_path, settings):
    """Its data is committed, because a board's tiles run on threads of their own."""
    settings.STEWARD_URL = SITE
    return load_workspace(workspace(shop_data.sqlite_url(tmp_path / "shop.db")), tmp_path)


@pytest.fixture
def orders(shop, tmp_path):
    """Replaces the orders with these: (days ago, amount) or (days ago, amount, customer)."""

    def replace(*rows):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
            database.execute("DELETE FROM orders")
            database.executemany(
                "INSERT INTO orders (ordered_on, amount, customer_id) VALUES (?, ?, ?)",
                [(str(day(ago)), amount, *(customer or [NORTH])) for ago, amount, *customer in rows],
            )

    return replace


@pytest.fixture
def mail(settings, monkeypatch):
    with MailServer() as server:
        monkeypatch.setenv("STEWARD_EMAIL_URL", server.url)
        for name, value in ({"STEWARD_EMAIL_URL": server.url} | mail_server("STEWARD_EMAIL_URL", "")).items():
            setattr(settings, name, value)
        yield server


@pytest.fixture
def slack(settings):
    with Slack() as stand_in:
        settings.STEWARD_SLACK_TOKEN, settings.STEWARD_SLACK_URL = stand_in.TOKEN, stand_in.settings["slack_url"]
        yield stand_in


@pytest.fixture(autouse=True)
def _pictures(request, monkeypatch):
    """Drawing takes a second to start. In quick tests, a chart's image is all that it would be drawn from."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(outbox, "png", lambda *given: json.dumps(given).encode() if given[0]["rows"][1:] else None)


def day(ago):
    return timezone.localdate() - timedelta(days=ago)


def work():
    """Be the scheduler and the worker, until nothing is due."""
    outbox.resume_due()
    return run_jobs()


def fall_due(kind):
    Schedule.objects.filter(kind=kind).update(next_at=timezone.now())
    pipelines.start_due()


def run(kind):
    fall_due(kind)
    return work()


def retry():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    return work()


def received(actor):
    """Oldest first."""
    return inbox.messages(actor, inbox.own(actor))[::-1]


def titles(actor):
    return [each.title for each in received(actor)]


def make_board(owner, *tiles, name="Monday review", users=("mina", "nora")):
    """A tile is a metric query or SQL, with its title."""
    board = boards.create(owner, name=name)
    for title, asked in tiles or [("Sales", {"metric": "sales"})]:
        contents = {"query": MetricRequest(**asked)} if isinstance(asked, dict) else {"source": "shop", "sql": asked}
        boards.add_tile(owner, board.pk, title=title, **contents)
    return boards.share(owner, board.pk, users=users)


def make_alert(owner, condition="below", threshold=100, pk=None, *, metric="sales", filters=(), **options):
    query = MetricRequest(metric=[metric], filters=list(filters))
    threshold = None if threshold is None else Decimal(threshold)
    return alerts.save(owner, pk, query=query, condition=condition, threshold=threshold, **{"grain": "day"} | options)
