import json
import re
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from governance import approvals
from governance.approvals.access_requests import request_access
from governance.models import AuditRecord
from governance.workbench import jobs
from governance.workbench.boards import services as boards
from governance.workbench.delivery import outbox, subscriptions
from governance.workbench.models.delivery import Delivery, Notification
from governance.workbench.models.jobs import Job
from portal.http.login_links import invitation_path
from portal.settings.variables import mail_server
from tests.governance.workbench.delivery.conftest import fall_due, make_board, retry, run, titles, work, workspace
from tests.support import shop as shop_data
from tests.support.asking import client_of
from tests.support.installation import Installation
from tests.support.mail import MailServer, all_of, text_of
from tests.support.programs import wait_until


@pytest.fixture
def weekly(shop):
    """It goes to mina, and then to omar."""
    return subscriptions.subscribe(shop.omar, make_board(shop.omar).pk, to_readers=True)


def statuses():
    return list(Delivery.objects.order_by("pk").values_list("status", flat=True))


def test_a_mail_server_that_is_down_is_tried_again_and_that_is_shown(shop, weekly, mail, client):
    mail.stop()
    run("subscription")
    assert work() == []  # not before it is due
    client.force_login(shop.mina.user)
    assert "The mail server could not be reached" in client.get("/notifications").text
    assert client_of(shop.omar).get(f"/api/v1/subscriptions/{weekly.pk}").json()["undelivered"] == 2
    client.force_login(shop.root.user)
    listed = client.get("/admin/workbench/delivery/").text
    assert ("could not be reached" in listed, "Monday" in listed) == (True, False)
    assert "could not be reached" in client.get("/admin/status/").text
    mail.start()
    retry()
    assert (statuses(), len(mail.messages)) == (["sent", "sent"], 2)
    records = AuditRecord.objects.filter(event="notification_sent", actor="mina")
    assert {json.loads(each.details)["channel"] for each in records} == {"inbox", "email"}


@pytest.mark.parametrize(
    ("fault", "first", "later", "arrived"),
    [("451 Later", "waiting", "sent", 1), ("550 No", "failed", "failed", 0), ("drop", "unconfirmed", "unconfirmed", 1)],
)
def test_only_a_mail_that_surely_did_not_arrive_is_tried_again(weekly, mail, fault, first, later, arrived):
    mail.faults = [fault]
    run("subscription")
    assert statuses() == [first, "sent"]
    retry()
    assert (statuses(), len(mail.to("mina"))) == ([later, "sent"], arrived)


def test_it_fails_in_the_end_and_its_recipient_can_send_it_again(shop, weekly, mail):
    mail.faults = ["451 Later"] * 3
    run("subscription")
    Delivery.objects.filter(notification__user=shop.mina.user).update(tries=outbox.MAX_TRIES - 1)
    retry()
    assert statuses() == ["failed", "sent"]
    again = f"/api/v1/deliveries/{Delivery.objects.get(status='failed').pk}/retry"
    assert [client_of(each).post(again).status_code for each in (shop.omar, shop.mina, shop.mina)] == [404, 202, 409]
    work()
    assert (len(mail.to("mina")), AuditRecord.objects.filter(event="notification_failed").count()) == (1, 1)


def passing(do):
    return do()


@pytest.mark.parametrize(
    ("faults", "first", "later"),
    [
        ([None], ["waiting", "waiting"], "sent"),
        ([(429, {"ok": False}, {"Retry-After": 600})], ["waiting", "waiting"], "sent"),
        ([passing, (200, {"ok": False, "error": "restricted_action"})], ["waiting", "sent"], "sent"),
        ([passing, lambda do: do() and None], ["unconfirmed", "sent"], "unconfirmed"),
        ([passing, lambda do: do() and (500, {})], ["unconfirmed", "sent"], "unconfirmed"),
    ],
)
def test_a_slack_message_arrives_once_whatever_fails(weekly, slack, faults, first, later):
    slack.faults = list(faults)
    run("subscription")
    assert statuses() == first
    retry()
    assert statuses() == [later, "sent"]
    assert sorted(each["channel"] for each in slack.messages.values()) == ["DUMINA", "DUOMAR"]


def test_peoples_text_stays_text(shop, mail, slack):
    name = "<b>R&D</b> <!channel> =?utf-8?b?b3RoZXI=?= 주간\r\nBcc: x"
    board = make_board(
        shop.omar, ("<img src=x> *bold*", "SELECT '<a href=//x>y</a> <@U1>' AS \"<th>\", 1 AS n"), name=name
    )
    boards.add_tile(
        shop.omar, board.pk, text="## Notes\n- **one**\n\n<script>alert(1)</script> <http://x|click> " + "&" * 900
    )
    subscriptions.subscribe(shop.omar, board.pk)
    run("subscription")
    [sent] = mail.messages
    assert (sent["Subject"].strip().replace("\u200b", ""), sent["Bcc"]) == (" ".join(name.split()), None)
    assert not re.search(r"<(b>|img|script|a href=//|th>|!channel)", text_of(sent, "html"))
    assert "Notes\n• one\n<script>" in text_of(sent).replace("\r", "")
    texts = [block["text"] for block in slack.message["blocks"]]
    assert "<" not in slack.message["text"] + "".join(each["text"] for each in texts if each["type"] == "plain_text")
    assert all(each["text"].startswith("<http://127.0.0.1:8000/") for each in texts if each["type"] != "plain_text")


def test_a_long_board_keeps_within_slacks_limits(shop, slack):
    board = make_board(shop.omar)
    for number in range(30):
        boards.add_tile(shop.omar, board.pk, title="제" * 190, text=f"Note {number}")
    subscriptions.subscribe(shop.omar, board.pk)
    run("subscription")
    assert "The rest is in Steward." in slack.shown


def test_a_user_turns_a_channel_off(shop, weekly, mail, slack):
    assert client_of(shop.mina).patch("/api/v1/notifications/channels", {"email": False}, "json").json()["slack"]
    run("subscription")
    assert (mail.to("mina"), len(slack.messages), titles(shop.mina)) == ([], 2, ["Monday review"])


def test_the_outcome_of_a_request_is_delivered(shop, mail, slack, client):
    asked = request_access(shop.nora, "shop", "orders", "To count them.")
    approvals.reject(shop.root, asked.pk, reason="Call 010-2345-6789 <!here>")
    work()
    [sent] = mail.to("nora")
    assert sent["Subject"].strip().startswith("root rejected your request")
    assert "2345" not in all_of(sent) + slack.shown
    assert "010-2345-6789" in titles(shop.nora)[0]
    client.post(sent["List-Unsubscribe"].strip("<> "))
    assert client_of(shop.nora).get("/api/v1/notifications/channels").json() == {"email": False, "slack": True}


def test_an_invitation_goes_by_mail_alone_and_its_link_is_not_stored(shop, mail, slack, client):
    invitation_path(shop.root, shop.nora.user)
    work()
    [link] = re.findall(r"http://\S+", text_of(mail.to("nora")[0]))
    assert client.get(link, follow=True).context["validlink"]
    assert link.rsplit("/")[-1] not in str([*Notification.objects.values(), *AuditRecord.objects.values()])
    assert slack.messages == {}


def test_an_invitation_is_not_sent_once_its_user_has_logged_in(shop, mail, client):
    invitation_path(shop.root, shop.nora.user)
    client.force_login(shop.nora.user)
    work()
    assert (statuses(), mail.messages) == (["skipped"], [])


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("smtp://relay", (25, False, False, "Steward <steward@data.example>")),
        ("smtp://me%40x.org:p%2Fw@relay:2525", (2525, True, False, "Steward <me@x.org>")),
        ("smtp+tls://me:pw@relay?from=a+b@x.org", (587, True, False, "Steward <a+b@x.org>")),
        ("smtps://relay?from=Data%20<d@x.org>", (465, False, True, "Data <d@x.org>")),
        *((bad, None) for bad in ("smtp://", "smtp://relay:x", "smtp://relay?form=a@x.org", "smtp://relay?from=me")),
    ],
)
def test_one_url_sets_the_mail_server_up(monkeypatch, url, expected):
    monkeypatch.setenv("STEWARD_EMAIL_URL", url)
    if expected is None:
        with pytest.raises(SystemExit, match="STEWARD_EMAIL_URL must be"):
            mail_server("STEWARD_EMAIL_URL", "data.example")
    else:
        found = mail_server("STEWARD_EMAIL_URL", "data.example")
        assert tuple(map(found.get, ("EMAIL_PORT", "EMAIL_USE_TLS", "EMAIL_USE_SSL", "DEFAULT_FROM_EMAIL"))) == expected


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_worker_that_dies_at_any_write_neither_loses_nor_repeats_a_notification(shop, weekly, mail, slack):
    def dying_at(number):
        def execute(run_statement, sql, *rest):
            nonlocal number
            number -= sql.lstrip().startswith(("INSERT", "UPDATE")) and "workbench_" in sql
            if number < 0:
                raise Killed
            return run_statement(sql, *rest)

        return connection.execute_wrapper(execute)

    seen, died, number = set(), True, 0
    while died:
        Notification.objects.all().delete()
        mail.messages.clear()
        slack.messages.clear()
        fall_due("subscription")
        try:
            with dying_at(number):
                died = not work()
        except Killed:
            Job.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
            jobs.sweep()
            work()
            retry()
        number += 1
        assert titles(shop.mina) == titles(shop.omar) == ["Monday review"]
        arrived = [each.envelope[0] for each in mail.messages] + [each["channel"] for each in slack.messages.values()]
        assert list(Counter(arrived).values()) == [1] * 4
        seen |= set(statuses())
    assert seen == {"sent", "unconfirmed"}


@pytest.mark.slow
def test_a_server_that_is_killed_while_sending_does_not_send_that_mail_again(tmp_path):
    with MailServer() as mail, Installation(tmp_path, STEWARD_LEASE_SECONDS="3").migrated() as steward:
        steward.environment |= {"STEWARD_URL": steward.url, "STEWARD_EMAIL_URL": mail.url}
        made = workspace(shop_data.sqlite_url(tmp_path / "shop.db"))
        alert = {"name": "High", "owner": "omar", "query": {"metric": "sales"}, "condition": "above", "threshold": 1}
        for user in made["users"]:
            user["active"] = user["name"] in ("mina", "omar")
        steward.apply(made | {"alerts": [alert | {"users": ["mina"]}]})
        token, mail.faults = steward.token("mina"), ["", "", "hang"]  # after the two invitations
        server = steward.serve()
        wait_until(lambda: len(mail.messages) == 3, seconds=120)
        server.kill()
        server.wait()
        steward.serve()
        wait_until(lambda: len(mail.to("omar")) == 2, seconds=120)
        with steward.client(token) as api:
            newest = api.get("/notifications").json()["results"][0]
        assert (newest["title"], newest["deliveries"][0]["status"]) == ("Alert: High", "unconfirmed")
        assert [each["Subject"] for each in mail.to("mina")] == ["Choose your password for Steward", "Alert: High"]
