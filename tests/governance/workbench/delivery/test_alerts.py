import json
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from catalog import snapshot
from catalog.errors import Conflict, Invalid
from catalog.models import Metric, Source, Table
from governance import curation
from governance.models import AuditRecord, Grant, User
from governance.workbench import lineage
from governance.workbench.delivery import alerts
from governance.workbench.models.delivery import Alert
from governance.workbench.models.jobs import Schedule
from portal.transfer.workspace.exporting import export_workspace
from tests.governance.workbench.delivery.conftest import SOUTH, day, make_alert, received, run, titles, work
from tests.support.asking import apply_workspace, client_of
from tests.support.mail import all_of, text_of


def test_it_fires_once_when_its_condition_starts_and_once_when_it_ends(shop, orders):
    orders((2, 500), (1, 500))
    make_alert(shop.omar, name="Low")
    work()
    assert titles(shop.omar) == []
    for amount, expected in [(40, 1), (30, 1), (200, 2), (300, 2), (10, 3)]:
        orders((2, 500), (1, amount))
        run("alert")
        assert titles(shop.omar) == ["Alert: Low", "Alert ended: Low", "Alert: Low"][:expected]


def test_today_is_not_judged(shop, orders):
    orders((2, 500), (1, 500), (0, 1))
    alert = make_alert(shop.omar)
    work()
    view = alerts.show(shop.omar, alert.pk)
    assert (view.status, view.state.period, titles(shop.omar)) == ("quiet", day(1), [])


def test_a_period_that_the_data_has_not_reached_the_end_of_is_not_judged(shop, orders):
    monday = day(0).weekday()
    weeks = [(monday + ago, 100) for ago in range(4, 29)]  # last week's data stops on Thursday
    orders(*weeks)
    alert = make_alert(shop.omar, "falls", 10, grain="week")
    work()
    assert (alerts.show(shop.omar, alert.pk).state.period, titles(shop.omar)) == (day(monday + 14), [])
    orders(*weeks, (monday + 1, 100))
    run("alert")
    [message] = received(shop.omar)
    assert message.title == "Alert: Weekly sales falls by 10% or more"
    assert "sales was 500. That is 28.6% less than in the period before (700)." in message.sections[0].text


def test_a_day_whose_loading_stalled_is_not_judged_until_later_rows_come(shop, orders):
    stalled = [*((ago, 100) for ago in range(2, 10) for _ in range(5)), (1, 100)]
    orders(*stalled)
    alert = make_alert(shop.omar, "falls", 10, name="Fell")
    work()
    assert (alerts.show(shop.omar, alert.pk).state.period, titles(shop.omar)) == (day(2), [])
    orders(*stalled[:-1], (-30, 100))  # a row that is dated ahead does not make yesterday a day with no sales
    run("alert")
    assert (alerts.show(shop.omar, alert.pk).state.period, titles(shop.omar)) == (day(2), [])
    orders(*stalled, (0, 100))
    run("alert")
    assert titles(shop.omar) == ["Alert: Fell"]


def test_it_is_in_lineage_for_those_who_have_it_and_needs_its_columns(shop):
    alert = make_alert(shop.omar, name="Low")

    def downstream(actor):
        return [edge.end.name for edge in lineage.lineage_of(actor, "shop", "orders").downstream]

    assert ("Low" in downstream(shop.omar), "Low" in downstream(shop.mina)) == (True, False)
    [(pk, trace)] = lineage.KINDS["alert"].traces(snapshot.current().sources["shop"])
    assert (pk, {name for _table, name in trace.needs}) == (alert.pk, {"amount", "ordered_on"})


def test_the_period_in_which_the_data_begins_is_not_compared_with(shop, orders):
    orders(*((day(0).weekday() + ago, 100) for ago in range(1, 10)))
    alert = make_alert(shop.omar, "rises", 10, grain="week")
    work()
    assert (alerts.show(shop.omar, alert.pk).status, titles(shop.omar)) == ("no_data", [])


def test_a_day_with_no_rows_under_the_filter_is_zero(shop, orders):
    orders((3, 500, SOUTH), (2, 500, SOUTH), (1, 500))
    make_alert(shop.omar, filters=["region=south"])
    work()
    assert "sales (region=south) was 0." in received(shop.omar)[0].sections[0].text


def test_the_usual_range_is_that_of_the_weekday(shop, orders):
    def history(yesterday):
        return [(1, yesterday), *((ago, 10 + ago % 3 if ago % 7 == 1 else 1000) for ago in range(2, 60))]

    orders(*history(11))
    make_alert(shop.omar, "unusual", None)
    work()
    assert titles(shop.omar) == []
    orders(*history(1000))
    run("alert")
    [section] = received(shop.omar)[0].sections
    assert "Its usual range for that weekday is" in section.text
    why = json.loads(parse_qs(urlsplit(section.why).query)["why"][0])
    assert (why["metric"], why["after_start"], why["before_end"]) == ("sales", str(day(1)), str(day(8)))


def test_a_metric_with_no_date_is_watched_as_it_stands(shop):
    make_alert(shop.omar, "above", 10, metric="marker pay", grain="")
    work()
    assert received(shop.omar)[0].sections[0].text == "marker pay is now 5,000. The threshold is 10."


def test_each_recipient_is_judged_on_their_own_rows(shop, orders):
    orders((2, 500), (1, 40), (1, 900, SOUTH))
    alert = make_alert(shop.omar, name="Low", users=["nora"], groups=["north"])
    work()
    assert [titles(each) for each in (shop.omar, shop.mina, shop.nora)] == [[], ["Alert: Low"], []]
    assert (alerts.show(shop.omar, alert.pk).unserved, alerts.show(shop.mina, alert.pk).unserved) == (["nora"], [])
    assert client_of(shop.nora).get(f"/api/v1/alerts/{alert.pk}").status_code == 404
    assert client_of(shop.mina).delete(f"/api/v1/alerts/{alert.pk}").status_code == 403


def test_a_filter_whose_value_the_recipient_cannot_see_keeps_the_alert_from_them(shop, orders):
    orders((2, 5), (1, 5), (1, 5, SOUTH))
    make_alert(shop.omar, filters=["region=south"], users=["mina"])
    make_alert(shop.omar, filters=["region=north"], users=["mina"])
    work()
    assert titles(shop.mina) == ["Alert: Daily sales (region=north) is below 100"]
    assert "south" not in client_of(shop.mina).get("/api/v1/alerts").content.decode()


def test_what_held_under_another_policy_is_withheld_and_not_reported_as_ended(shop, orders):
    orders((2, 500), (1, 40), (1, 900, SOUTH), (2, 900, SOUTH))
    make_alert(shop.mina)
    work()
    User.objects.filter(username="mina").update(attributes={"region": "south"})
    run("alert")
    [message] = received(shop.mina)
    assert (message.withheld, message.sections) == (True, [])


@pytest.mark.parametrize("cause", ["level", "personal figure", "personal filter"])
def test_what_may_not_leave_is_sent_as_a_link_alone(shop, orders, mail, tmp_path, cause):
    orders((2, 500), (1, 41))
    User.objects.update(clearance=3)
    if cause == "level":
        table = Table.objects.get(name="orders")
        table.level = 2
        curation.save(shop.root, table)
    elif cause == "personal figure":
        apply_workspace(
            {"tables": [{"source": "shop", "table": "orders", "columns": {"amount": {"personal": True}}}]}, tmp_path
        )
    make_alert(shop.omar, name="MARKER", filters=["email=ada@example.com"] * (cause == "personal filter"))
    work()
    [sent] = mail.to("omar")
    assert sent["Subject"] == "You have a notification in Steward"
    assert not any(word in all_of(sent) for word in ("MARKER", "sales", "ada", "was 41"))
    assert "was 41" in received(shop.omar)[0].sections[0].text


def test_its_mail_says_what_happened_and_links_to_why(shop, orders, mail):
    orders((2, 500), (1, 40))
    make_alert(shop.omar, "falls", 50)
    work()
    text = text_of(mail.to("omar")[0])
    assert "That is 92.0% less than in the period before (500)." in text
    assert "Why did it change?\nhttp://127.0.0.1:8000/ai/chat?why=" in text.replace("\r", "")


def test_it_outlives_a_renaming_and_its_owner_is_told_once_when_it_stops(shop, orders):
    orders((2, 500), (1, 500))
    alert, metric = make_alert(shop.omar), Metric.objects.get(name="sales")
    metric.name = "takings"
    curation.save(shop.root, metric)
    work()
    assert alerts.show(shop.omar, alert.pk).status == "quiet"
    Grant.objects.filter(group__name="everything").delete()
    run("alert")
    run("alert")
    assert titles(shop.omar) == ["One of your alerts can no longer be checked"]
    assert alerts.show(shop.omar, alert.pk).status == "failing"


def test_a_new_condition_starts_afresh_but_a_new_name_does_not(shop, orders):
    orders((2, 500), (1, 40))
    alert = make_alert(shop.omar, name="One")
    work()
    make_alert(shop.omar, pk=alert.pk, name="Two")
    work()
    make_alert(shop.omar, threshold=50, pk=alert.pk, name="Three")
    work()
    assert titles(shop.omar) == ["Alert: One", "Alert: Three"]


def test_bad_input_is_refused_with_its_cause_and_a_repeated_request_makes_one_alert(shop):
    client, good = (
        client_of(shop.mina),
        {"query": {"metric": "sales"}, "grain": "week", "condition": "falls", "threshold": 5},
    )
    for change, code in [
        ({"query": {"metric": "sales", "group_by": ["region"]}}, "not_one_figure"),
        ({"query": {"metric": "sales", "period": "last month"}}, "not_one_figure"),
        ({"query": {"metric": "marker pay"}}, "unknown_metric"),
        ({"query": {}}, "invalid"),
        ({"grain": ""}, "invalid_grain"),
        ({"grain": "fortnight"}, "invalid_grain"),
        ({"threshold": None}, "invalid_threshold"),
        ({"threshold": -5}, "invalid_threshold"),
        ({"threshold": "1e999"}, "invalid_threshold"),
        ({"condition": "unusual"}, "invalid_threshold"),
        ({"schedule": "often"}, "invalid_schedule"),
        ({"users": ["nobody"]}, "unknown_reader"),
    ]:
        answer = client.post("/api/v1/alerts", good | change, "json")
        assert (answer.status_code, answer.json()["code"]) == (400, code), change
    first, second = (client.post("/api/v1/alerts", good, "json").json() for _ in range(2))
    assert (first["id"], first["threshold"], first["schedule"]) == (second["id"], "5", "daily 08:00")
    with pytest.raises(Conflict, match="already have"):
        make_alert(shop.mina, name=first["name"])
    assert client.delete(f"/api/v1/alerts/{first['id']}").status_code == 204
    assert not Schedule.objects.filter(kind="alert").exists()


def test_the_form_is_filled_in_from_an_answer_and_takes_a_schedule_without_cron(shop, client):
    client.force_login(shop.mina.user)
    asked = {"metric": "sales", "group_by": ["region"], "grain": "month", "filters": ["region=north"]}
    page = client.get("/notifications/alerts/new", {"query": json.dumps(asked)})
    assert "watches the total" in page.text
    sent = {name: value for name, value in page.context["form"].initial.items() if name != "at"}
    sent |= {"condition": "below", "threshold": "1,500", "every": "weekly", "weekday": 5, "at": "07:30"}
    address = f"/notifications/alerts/new?{page.request['QUERY_STRING']}"
    assert "not a percentage" in client.post(address, sent | {"threshold": "5%"}).text
    assert client.post(address, sent | {"threshold": "1,5"}).context["form"].errors.keys() == {"threshold"}
    assert client.post(address, sent).status_code == 302
    assert Alert.objects.get().name == "Monthly sales (region=north) is below 1,500"
    assert "Every Friday at 07:30" in client.get("/notifications/alerts").text
    assert "The link is damaged" in client.get("/notifications/alerts/new", {"query": "{"}).text


def test_a_percentage_is_typed_as_it_is_shown(shop, client, tmp_path):
    share = {"name": "share", "source": "shop", "table": "marker_payroll", "aggregate": "AVG(id)", "format": "percent"}
    apply_workspace({"metrics": [share]}, tmp_path)
    client.force_login(shop.omar.user)
    address = '/notifications/alerts/new?query={"metric":"share"}'
    sent = client.get(address).context["form"].initial | {"threshold": "5.5%", "at": "08:00"}
    client.post(address, sent)
    alert = Alert.objects.get()
    assert (Decimal(alert.threshold), alert.name) == (Decimal("0.055"), "share is below 5.5%")
    assert client.get(f"/notifications/alerts/{alert.pk}").context["form"].initial["threshold"] == "5.5"


def test_a_workspace_file_makes_it_once_and_an_export_leaves_out_peoples_own(shop, tmp_path):
    entry = {"name": "Drop", "owner": "omar", "query": {"source": "shop", "metric": ["sales"]}, "grain": "week"}
    entry |= {"condition": "falls", "threshold": "10", "groups": ["north"], "schedule": "weekly 09:00"}
    make_alert(shop.mina, name="Private")
    apply_workspace({"alerts": [entry]}, tmp_path)
    records = AuditRecord.objects.count()
    apply_workspace({"alerts": [entry]}, tmp_path)
    assert AuditRecord.objects.count() == records
    assert not AuditRecord.objects.filter(actor="omar").exists()
    assert yaml.safe_load(export_workspace(shop.root)[0])["alerts"] == [entry]
    with pytest.raises(Invalid, match=r"alerts\[0\]: No source named shop"):
        apply_workspace({"alerts": [entry | {"owner": "nora"}]}, tmp_path)


def test_an_admin_with_no_grant_reads_neither_its_name_nor_its_values_in_the_trail(shop, orders):
    orders((2, 500), (1, 40, SOUTH))
    make_alert(shop.omar, threshold=98765, name="Zanzibar", filters=["region=south"])
    work()
    trail = client_of(shop.root).get("/api/v1/audit", {"page_size": 200}).content.decode()
    assert "workbench.alert" in trail
    assert not any(word in trail for word in ("Zanzibar", "98765"))


def test_it_goes_with_its_source(shop):
    make_alert(shop.omar)
    work()
    curation.delete(shop.root, Source.objects.get(name="shop"))
    assert (Alert.objects.count(), Schedule.objects.filter(kind="alert").count(), titles(shop.omar)) == (0, 0, [])
