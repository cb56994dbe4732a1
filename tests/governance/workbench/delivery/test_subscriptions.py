import json
from collections import Counter
from datetime import timedelta

import pytest
import yaml
from django.contrib.auth.models import Group
from django.utils import timezone

from catalog.engines import ENGINES
from catalog.errors import Refused
from catalog.models import Table
from governance import curation, retention
from governance.models import AuditRecord, User
from governance.workbench import jobs
from governance.workbench.boards import services as boards
from governance.workbench.boards.questions import Selection
from governance.workbench.boards.running import run_board
from governance.workbench.delivery import inbox, recipients, subscriptions
from governance.workbench.models.boards import Board
from governance.workbench.models.delivery import Content, Delivery, Notification, Subscription
from governance.workbench.models.jobs import Job, Schedule
from portal.transfer.workspace.exporting import export_workspace
from tests.governance.workbench.delivery.conftest import fall_due, make_board, received, run, titles, work
from tests.support.asking import apply_workspace, client_of
from tests.support.mail import all_of, images_of, text_of

BY_REGION = ("By region", {"metric": "sales", "group_by": ["region"]})
BY_MONTH = ("By month", {"metric": "sales", "grain": "month"})
# Each holds a marker in something that mina may not see: a table, a column, a row and a filter's value.
PLANTED = [
    BY_REGION,
    BY_MONTH,
    ("MARKER pay", {"metric": "marker pay"}),
    ("MARKER notes", "SELECT audit_note FROM customers"),
    ("Names", "SELECT name, id FROM customers"),
    ("Orders of MARKER-FILTERED", "SELECT count(*) AS n FROM customers WHERE name = 'MARKER-FILTERED'"),
]
FORBIDDEN = ("marker", "south", "1,120", "2024-03", "march 2024")


def subscribe_all(shop, *tiles):
    return subscriptions.subscribe(shop.omar, make_board(shop.omar, *tiles).pk, to_readers=True)


def delivered_to(actor, mail, slack, client):
    """All that has reached them or that they can open, by every channel."""
    name, api = actor.user.username, client_of(actor)
    found = [all_of(each) + "".join(map(bytes.decode, images_of(each))) for each in mail.to(name)]
    found += (json.dumps(each) for each in slack.messages.values() if each["channel"] == f"DU{name.upper()}")
    found += (title + image.decode() for channel, title, image in slack.files if channel == f"DU{name.upper()}")
    client.force_login(actor.user)
    for path in ["notifications", *(f"notifications/{each.pk}" for each in inbox.own(actor))]:
        found += [api.get(f"/api/v1/{path}").content.decode(), client.get(f"/{path}").text]
    found += [api.get("/api/v1/subscriptions").content.decode(), client.get("/notifications/subscriptions").text]
    return "\n".join(found).lower()


def test_nothing_delivered_holds_what_its_reader_could_not_get_by_asking(shop, mail, slack, client):
    subscribe_all(shop, *PLANTED)
    run("subscription")
    his, hers = (delivered_to(each, mail, slack, client) for each in (shop.omar, shop.mina))
    assert all(word in his for word in ("marker-hidden", "marker-filtered", "south", "2024-03"))
    assert [word for word in FORBIDDEN if word in hers] == []
    assert "region: north · sales: 220" in hers
    assert "you do not have access to " in hers
    assert (mail.to("nora"), titles(shop.nora)) == ([], [])


def test_a_grant_that_changes_between_scheduling_and_sending_holds(shop, mail, slack, client):
    shop.mina.user.groups.set(Group.objects.filter(name="everything"))
    subscribe_all(shop, *PLANTED)
    fall_due("subscription")
    shop.mina.user.groups.set(Group.objects.filter(name="north"))
    work()
    assert len(mail.to("mina")) == 1
    assert [word for word in FORBIDDEN if word in delivered_to(shop.mina, mail, slack, client)] == []


@pytest.mark.parametrize("change", ["grant", "sharing", "level"])
def test_figures_that_were_computed_before_access_changed_are_neither_sent_nor_shown(shop, mail, slack, client, change):
    shop.mina.user.groups.set(Group.objects.filter(name="everything"))
    subscription = subscribe_all(shop, *PLANTED)
    fall_due("subscription")
    job = Job.objects.get(kind="subscription")
    jobs.run_job(str(job.pk), job.attempt)
    assert "MARKER-HIDDEN" in str(received(shop.mina)[0].sections)
    if change == "grant":
        shop.mina.user.groups.set(Group.objects.filter(name="north"))
    elif change == "sharing":
        boards.share(shop.omar, subscription.board_id, users=[])
    else:
        User.objects.filter(username="mina").update(clearance=0)
    work()
    assert (mail.to("mina"), received(shop.mina)[0].withheld, len(mail.to("omar"))) == ([], True, 1)
    assert [word for word in FORBIDDEN if word in delivered_to(shop.mina, mail, slack, client)] == []
    assert {each.status for each in Delivery.objects.filter(notification__user=shop.mina.user)} == {"skipped"}


def test_a_grant_that_changes_between_two_tiles_does_not_let_the_earlier_one_through(shop, monkeypatch):
    def run_across_a_change(reader, board, **options):
        before = run_board(reader, board, **options)
        shop.mina.user.groups.set(Group.objects.filter(name="north"))
        return [before[0], run_board(reader, board, **options)[1]]

    shop.mina.user.groups.set(Group.objects.filter(name="everything"))
    subscriptions.subscribe(shop.mina, make_board(shop.omar, BY_REGION, BY_REGION).pk)
    monkeypatch.setattr(subscriptions, "run_board", run_across_a_change)
    run("subscription")
    run("subscription")
    [message] = received(shop.mina)
    assert [each.result["rows"] for each in message.sections] == [[["north", 220]]] * 2


def test_a_boards_filter_on_a_personal_column_is_sent_without_its_value(shop, mail, tmp_path):
    on = {"source": "shop", "table": "customers"}
    personal = {"tables": [on | {"columns": {"name": {"personal": True}}}]}
    apply_workspace(personal | {"dimensions": [on | {"name": "buyer", "column": "name"}]}, tmp_path)
    board = make_board(shop.omar)
    boards.change(shop.omar, board.pk, selection=Selection(filters=["buyer=Ada", "region=north"]))
    subscriptions.subscribe(shop.omar, board.pk)
    run("subscription")
    assert "buyer=[personal] · region=north" in text_of(mail.messages[0])
    assert "Ada" not in all_of(mail.messages[0])


def test_a_persons_name_leaves_neither_in_an_exclusion_nor_in_a_title(shop, mail, tmp_path):
    on = {"source": "shop", "table": "customers"}
    personal = {"tables": [on | {"columns": {"name": {"personal": True}}}]}
    apply_workspace(personal | {"dimensions": [on | {"name": "buyer", "column": "name"}]}, tmp_path)
    tiles = [
        ("Sales", {"metric": "sales"}),
        ("김하늘의 매출", {"metric": "sales", "filters": ["buyer=김하늘"]}),
        ("Rows of Ada", "SELECT count(*) AS n FROM customers WHERE name = 'Ada'"),
    ]
    board = make_board(shop.omar, *tiles)
    boards.change(shop.omar, board.pk, selection=Selection(filters=["not buyer=Ada"]))
    subscriptions.subscribe(shop.omar, board.pk)
    run("subscription")
    sent = text_of(mail.messages[0])
    assert all(text in sent for text in ("not buyer=[personal]", "…의 매출", "Rows of …"))
    assert not any(name in all_of(mail.messages[0]) for name in ("Ada", "김하늘"))


def test_a_tile_on_a_term_above_the_ceiling_stays_in_steward(shop, mail, tmp_path):
    User.objects.update(clearance=2)
    term = {"name": "zanzibar", "source": "shop", "definition": "Large.", "level": "confidential"}
    apply_workspace({"glossary": [term | {"tables": ["orders"], "condition": "amount > 60"}]}, tmp_path)
    board = make_board(shop.omar, ("zanzibar sales", {"metric": "sales", "filters": ["zanzibar"]}))
    subscriptions.subscribe(shop.omar, board.pk)
    run("subscription")
    assert "zanzibar" not in all_of(mail.messages[0])
    assert received(shop.omar)[0].sections[0].title == "zanzibar sales"
    User.objects.update(clearance=1)
    assert received(shop.omar)[0].withheld


def test_a_shared_answer_that_fails_is_sent_without_its_title(shop, mail):
    board = make_board(shop.omar, ("MARKER", "SELECT abs(-9223372036854775807 - id) FROM orders"))
    Board.objects.update(name="")
    subscriptions.subscribe(shop.omar, board.pk)
    run("subscription")
    assert mail.messages[0]["Subject"] == "A shared answer"


def test_each_channel_has_its_own_ceiling(shop, mail, slack, settings):
    settings.STEWARD_SLACK_CEILING = "confidential"
    User.objects.update(clearance=2)
    table = Table.objects.get(name="marker_payroll")
    table.level = 2
    curation.save(shop.root, table)
    subscriptions.subscribe(shop.omar, make_board(shop.omar, BY_REGION, PLANTED[2]).pk)
    run("subscription")
    [sent] = mail.messages
    assert "marker" not in all_of(sent).lower()
    assert "1 tile is too sensitive to send" in text_of(sent)
    assert "marker pay: 5,000" in slack.shown
    assert [each.title for each in received(shop.omar)[0].sections] == ["By region", "MARKER pay"]


def test_personal_data_stays_in_steward(shop, mail, slack, tmp_path):
    apply_workspace(
        {"tables": [{"source": "shop", "table": "customers", "columns": {"name": {"personal": True}}}]}, tmp_path
    )
    tiles = [
        ("Names", "SELECT name, id FROM customers"),
        ("Call 010-2345-6789", "SELECT id, 'to bo@example.org' AS t FROM orders"),
    ]
    subscriptions.subscribe(shop.omar, make_board(shop.omar, *tiles, name="For kim@example.org").pk)
    run("subscription")
    sent = all_of(mail.messages[0]) + json.dumps(slack.message, ensure_ascii=False) + str(slack.files)
    assert not any(
        word in sent + str(images_of(mail.messages[0])) for word in ("Ada", "김하늘", "2345-6789", "example.org")
    )
    assert "name: [personal] · id: 1" in sent
    assert "Ada" in str(received(shop.omar)[0].sections)


def test_200_readers_with_5_policies_run_each_query_5_times_and_each_is_on_record(shop, monkeypatch):
    regions = ["north", "south", "east", "west", "centre"]
    crowd = User.objects.bulk_create(User(username=f"u{n}", attributes={"region": regions[n % 5]}) for n in range(200))
    Group.objects.get(name="north").user_set.add(*crowd)
    board = make_board(shop.omar, BY_REGION, users=[each.username for each in crowd])
    recipients.set_subscribed(shop.omar, subscriptions.subscribe(shop.omar, board.pk, to_readers=True), False)
    engine, asked = ENGINES["sqlite"], Counter()
    run_on_source = engine.run
    monkeypatch.setattr(
        engine, "run", lambda self, query, *rest: asked.update([query.sql]) or run_on_source(self, query, *rest)
    )
    run("subscription")
    assert [count for sql, count in asked.items() if "SUM(" in sql.upper()] == [1] * 5
    assert asked.total() <= 5 * 3  # with the checks of the columns of each filtered table
    for event in ("query_run", "notification_sent"):
        assert Counter(AuditRecord.objects.filter(event=event).values_list("actor", flat=True)) == Counter(
            map(str, crowd)
        )
    rows = {each.user.username: each.content.sections[0]["result"]["rows"] for each in Notification.objects.all()}
    assert (rows["u0"], rows["u195"], rows["u6"], rows["u2"]) == (
        [["north", 220]],
        [["north", 220]],
        [["south", 900]],
        [],
    )
    assert Content.objects.count() == 3


def test_a_run_is_put_off_while_its_source_is_down_and_then_sent_once(shop, tmp_path):
    subscribe_all(shop)
    (tmp_path / "shop.db").rename(tmp_path / "away")
    [job] = run("subscription")
    assert (job.error_code, titles(shop.omar)) == ("postponed", [])
    assert Schedule.objects.get(kind="subscription").next_at < timezone.now() + timedelta(minutes=2)
    (tmp_path / "away").rename(tmp_path / "shop.db")
    run("subscription")
    assert titles(shop.omar) == titles(shop.mina) == ["Monday review"]
    run("subscription")
    assert len(titles(shop.omar)) == 2


def test_a_retry_that_never_ran_does_not_cost_its_readers_the_next_run(shop):
    subscribe_all(shop)
    [job] = run("subscription")
    Subscription.objects.update(postponed=1, postponed_run=str(job.pk))
    run("subscription")
    assert len(titles(shop.omar)) == 1
    Subscription.objects.update(postponed=1, postponed_run=str(job.pk))
    Job.objects.filter(pk=job.pk).update(created_at=timezone.now() - timedelta(days=8))
    run("subscription")
    assert len(titles(shop.omar)) == 2


def test_in_the_end_it_is_sent_without_the_tiles_that_fail(shop, tmp_path):
    subscribe_all(shop)
    (tmp_path / "shop.db").unlink()
    assert [run("subscription")[0].status for _ in range(6)] == ["failed"] * 5 + ["done"]
    assert received(shop.mina)[0].sections[0].notes == ["1 tile could not be computed. Open the board to see why."]


def test_a_reader_subscribes_only_themselves(shop):
    board = make_board(shop.omar)
    with pytest.raises(Refused):
        subscriptions.subscribe(shop.mina, board.pk, to_readers=True)
    assert client_of(shop.root).post("/api/v1/subscriptions", {"board": board.pk}, "json").status_code == 404
    made = (
        client_of(shop.mina).post("/api/v1/subscriptions", {"board": board.pk, "schedule": "평일 8:00"}, "json").json()
    )
    assert (made["name"], made["schedule"]) == ("Monday review", "weekdays 08:00")
    assert client_of(shop.omar).get(f"/api/v1/subscriptions/{made['id']}").status_code == 404
    assert client_of(shop.mina).post(f"/api/v1/subscriptions/{made['id']}/run").status_code == 202
    work()
    assert (titles(shop.mina), titles(shop.omar)) == (["Monday review"], [])


def test_anyone_unsubscribes_by_the_link_with_no_login_but_not_by_opening_it(shop, mail, client):
    subscription = subscribe_all(shop)
    run("subscription")
    link = mail.to("mina")[0]["List-Unsubscribe"].strip("<> ")
    client.handler.enforce_csrf_checks = True
    assert "Monday" not in client.get(link).text
    run("subscription")
    assert client.post(link + "x").status_code == 404
    assert [client.post(link, {"List-Unsubscribe": "One-Click"}).status_code for _ in range(2)] == [200, 200]
    subscriptions.subscribe(shop.omar, subscription.board_id, schedule="daily", to_readers=True)
    run("subscription")
    assert (len(mail.to("mina")), len(titles(shop.mina)), len(mail.to("omar"))) == (2, 2, 3)
    assert AuditRecord.objects.get(event="unsubscribed").actor == "mina"
    client_of(shop.mina).put(f"/api/v1/subscriptions/{subscription.pk}/subscribed", {"subscribed": True}, "json")
    run("subscription")
    assert len(mail.to("mina")) == 3


def test_a_message_is_in_the_language_that_its_reader_last_used(shop, mail, client):
    client.force_login(shop.mina.user)
    client.post("/language", {"language": "ko"})
    subscribe_all(shop, BY_REGION)
    run("subscription")
    assert "지역: north · 매출: 220" in text_of(mail.to("mina")[0])
    assert ">구독 해지<" in text_of(mail.to("mina")[0], "html")
    assert "region: north · sales: 220" in text_of(mail.to("omar")[0])


def test_the_inbox_counts_what_is_unread_and_belongs_to_its_user(shop, client):
    subscribe_all(shop)
    run("subscription")
    run("subscription")
    [first, _second], api = inbox.own(shop.mina), client_of(shop.omar)
    assert api.get(f"/api/v1/notifications/{first.pk}").status_code == 404
    api.delete(f"/api/v1/notifications/{first.pk}")
    api.post("/api/v1/notifications/read", {}, "json")
    assert (inbox.count_unread(shop.omar), inbox.count_unread(shop.mina)) == (0, 2)
    client.force_login(shop.mina.user)
    assert 'title="Unread notifications">1<' in client.get(f"/notifications/{first.pk}").text


def test_retention_and_deletions_take_the_figures_with_them(shop):
    subscription = subscribe_all(shop)
    run("subscription")
    for model in (Notification, Content):
        model.objects.update(created_at=timezone.now() - timedelta(days=40))
    run("subscription")
    retention.set_rule(shop.root, "notifications", 30)
    list(retention.apply_rules(shop.root))
    assert (Notification.objects.count(), Content.objects.count()) == (2, 2)
    boards.delete(shop.omar, subscription.board_id)
    inbox.discard_unused_content(timezone.now())
    assert (Content.objects.count(), Schedule.objects.filter(kind="subscription").count()) == (0, 0)


def test_a_workspace_file_subscribes_a_boards_readers(shop, tmp_path):
    make_board(shop.omar)
    entry = {"board": "Monday review", "owner": "omar", "schedule": "monthly 2 07:00", "to_readers": True}
    apply_workspace({"subscriptions": [entry]}, tmp_path)
    run("subscription")
    assert titles(shop.mina) == ["Monday review"]
    assert yaml.safe_load(export_workspace(shop.root)[0])["subscriptions"] == [entry]


@pytest.mark.slow
def test_charts_are_drawn_for_each_readers_own_rows(shop, mail, slack):
    subscribe_all(shop, BY_MONTH)
    run("subscription")
    [his], [hers] = (images_of(mail.to(name)[0]) for name in ("omar", "mina"))
    assert his.startswith(b"\x89PNG")
    assert his != hers
    assert sorted(slack.files) == [("DUMINA", "By month", hers), ("DUOMAR", "By month", his)]
    assert 'src="cid:chart-1@steward"' in text_of(mail.to("mina")[0], "html")
