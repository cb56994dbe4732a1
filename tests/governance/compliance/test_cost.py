from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from agent.llm import cost
from agent.models import ModelUse
from governance.compliance.periods import Period
from governance.gateway import engines, run_query
from tests.governance.compliance.conftest import browser_of, records
from tests.support.asking import client_of, command


def use(actor, model="openai:a", sent=1_000_000, written=0, **fields):
    ModelUse.objects.create(user=actor.user, model=model, input_tokens=sent, output_tokens=written, **fields)


def costs(actor, by, period=None):
    return {getattr(line, by): line.cost for line in cost.summarise(actor, period or Period.of()).by(by)}


def test_cost_is_exact_and_a_missing_price_is_not_zero(shop):
    for _ in range(3):
        use(shop.mina, sent=1_000_000, written=1)
    use(shop.mina, "openai:free")
    use(shop.omar, "openai:unpriced")
    cost.set_price(shop.root, "openai:a", Decimal("0.1"), Decimal("0.000001"))
    cost.set_price(shop.root, "openai:free", Decimal(0), Decimal(0))
    assert costs(shop.root, "model") == {"openai:a": "0.300000000003", "openai:free": "0", "openai:unpriced": None}
    total = cost.summarise(shop.root, Period.of()).total
    assert (total.cost, total.unpriced_tokens) == ("0.300000000003", 1_000_000)
    assert costs(shop.mina, "user") == {"mina": "0.300000000003"}

    shop.mina.user.delete()
    assert costs(shop.root, "user") == {"(Steward and deleted users)": "0.300000000003", "omar": None}


def test_a_first_price_covers_the_past_and_a_new_one_leaves_it(shop):
    today, earlier = timezone.localdate(), timezone.now() - timedelta(3)
    use(shop.mina, at=earlier)
    use(shop.mina)
    cost.set_price(shop.root, "openai:a", Decimal(100), Decimal(0))
    later = cost.set_price(shop.root, "openai:a", Decimal(3), Decimal(0))
    assert costs(shop.root, "day") == {today: "3", timezone.localdate(earlier): "100"}
    cost.delete_price(shop.root, later.pk)
    assert costs(shop.root, "day")[today] == "100"


def test_days_are_the_workspaces(shop, settings):
    settings.TIME_ZONE = "Asia/Seoul"
    for hour in (14, 15):
        use(shop.mina, at=datetime(2024, 1, 1, hour, 30, tzinfo=UTC))
    lines = cost.summarise(shop.root, Period.of(date(2024, 1, 2), date(2024, 1, 2))).by("day")
    assert [(line.day, line.calls) for line in lines] == [(date(2024, 1, 2), 1)]


def test_query_time_adds_up_and_never_fails_a_query(shop, monkeypatch):
    run_query(shop.mina, "shop", "SELECT 1")
    for seconds in (1.5, 2.25):
        engines.add_query(shop.omar, seconds)
    lines = {line["user"]: line for line in records(command(shop.root, "get_cost_summary", by="user"))}
    assert (lines["mina"]["queries"], lines["omar"]["queries"], lines["omar"]["query_seconds"]) == (1, 2, 3.75)
    monkeypatch.setattr(engines, "_ADD", "SELECT no_such_column, %s, %s, %s")
    assert run_query(shop.mina, "shop", "SELECT 1").rows == [[1]]


def test_prices_and_cost_by_rest_and_page(shop, settings):
    settings.STEWARD_MODEL = "ollama:from-env"
    root, mina = client_of(shop.root), client_of(shop.mina)
    price = {"model": "ollama:from-env", "input_price": "2.5", "output_price": "10"}
    assert mina.post("/api/v1/prices", price, format="json").status_code == 403
    for wrong in ({"model": "ollama:typo"}, {"input_price": "-1"}, {"input_price": "NaN"}):
        assert root.post("/api/v1/prices", price | wrong, format="json").status_code == 400
    page = browser_of(shop.root)
    page.post("/admin/cost/", {f"price-{name}": value for name, value in price.items()})
    assert root.get("/api/v1/prices").json()["results"][0]["input_price"] == "2.500000"

    use(shop.mina, "ollama:from-env", written=500_000)
    use(shop.omar, "ollama:from-env")
    assert [(r["user"], r["cost"]) for r in mina.get("/api/v1/cost?by=user").json()["results"]] == [("mina", "7.5")]
    assert (
        f"{timezone.localdate()},mina,ollama:from-env,1,1000000,500000,7.5,0"
        in page.get("/admin/cost/?export=csv").text
    )
    assert "10.00" in page.get("/admin/cost/").text
    for period in ("since=2024-02-01&until=2024-01-01", "since=2001-01-01", "until=0001-01-01"):
        assert root.get(f"/api/v1/cost?{period}").json()["code"] == "invalid_period"
    assert browser_of(shop.sue).get("/admin/cost/").status_code == 403
