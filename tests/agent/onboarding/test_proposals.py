import pytest

from agent.onboarding.proposals import name_key, propose
from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo
from catalog.sql.types import Kind

KINDS = {"": Kind.INTEGER, "t": Kind.TEXT, "d": Kind.DATE, "p": Kind.TEXT}


def proposals(*tables, only=None, joins=()):
    """A table is `name column…`. `*` marks a key; `:t` is text, `:d` a date and `:p` personal text."""

    def column(spec):
        name, _, kind = spec.partition(":")
        return ColumnInfo(
            name.strip("*"), "", KINDS[kind], primary_key="*" in name, personal_mask="full" * (kind == "p")
        )

    specs = enumerate(map(str.split, tables), 1)
    infos = {pk: TableInfo(pk, "main", name, tuple(map(column, rest))) for pk, (name, *rest) in specs}
    return propose(SourceInfo(1, "s", "sqlite", "main", infos, joins), only or infos, set())


def of(kind, *tables):
    return {each.definition: each for each in proposals(*tables) if each.kind == kind}


@pytest.mark.parametrize(
    ("tables", "joins"),
    [
        (["categories id*", "posts id* category_id"], ["posts(category_id) → categories(id)"]),
        (["Shop ShopId*", "Sale SaleId* ShopId"], ["Sale(ShopId) → Shop(ShopId)"]),
        (["nation n_nationkey* n_a n_b", "s s_id* s_nationkey s_x"], ["s(s_nationkey) → nation(n_nationkey)"]),
        (["고객 고객번호*", "주문 주문번호* 고객번호"], ["주문(고객번호) → 고객(고객번호)"]),
        (["dim_users id*", "posts id* created_by_user_id"], ["posts(created_by_user_id) → dim_users(id)"]),
        (["users user_id*", "profiles user_id*"], ["profiles(user_id) → users(user_id)"]),
        (["stock a_id* b_id*", "moves id* a_id b_id"], ["moves(a_id, b_id) → stock(a_id, b_id)"]),
        (["stock a_id* b_id*", "moves id* a_id"], []),
        (["users id", "posts id* user_id"], []),
        (["users id*", "posts id* user_id:t"], []),
        (["users id*", "posts id* stripe_user_id"], []),
        (["discounts id*", "sales id* discount"], []),
    ],
)
def test_joins_lead_only_to_a_whole_key_of_a_like_type(tables, joins):
    assert list(of("join", *tables)) == joins


@pytest.mark.parametrize(
    ("function", "columns"),
    [
        ("SUM", "amount TotalAmount qty net_revenue extendedprice total_price 주문금액 판매수량 num_seats"),
        ("AVG", "unit_price UnitCost tax_rate discount_pct cost_per_click balance age 단가 할인율"),
        ("", "id total_id sales_year phone_number 전화번호 zip_code latitude tax_code sales_rep 매출연도 line_number"),
    ],
)
def test_only_amounts_and_quantities_are_summed(function, columns):
    for column in columns.split():
        assert set(of("metric", f"deals {column}")) == {"COUNT(*)", *([f'{function}("{column}")'] * bool(function))}


def test_a_snapshot_is_averaged_and_mixed_currencies_are_cautioned():
    assert 'AVG("quantity")' in of("metric", "stock_snapshots quantity")
    assert of("metric", "payments amount currency:t")['SUM("amount")'].caution


def test_a_second_way_between_two_tables_is_cautioned():
    declared = (JoinInfo(2, ("buyer",), 1, ("id",)),)
    found = proposals("users id*", "deals id* buyer user_id", "posts id* user_id", joins=declared)
    assert [bool(each.caution) for each in found if each.kind == "join"] == [True, False]


def test_people_and_free_text_make_no_dimensions():
    table = "customers id* name:t notes:t gender:t city:p address_type:t bio:t 고객명:t country:t"
    assert list(of("dimension", table)) == ["country"]


@pytest.mark.parametrize(
    ("tables", "date"),
    [
        (["orders updated_at:d created_at:d order_date:d"], "orders.order_date"),
        (["orders shipped_date:d created_at:d"], "orders.created_at"),
        (["users birth_date:d last_login:d"], ""),
        (["loans sent_date:d signed_date:d"], ""),
        (["customers id* created_at:d", "orders id* customer_id"], ""),
        (["주문 주문번호* 주문일자:d 배송일:d", "주문상세 주문번호 수량"], "주문.주문일자"),
    ],
)
def test_a_metric_is_dated_by_its_own_event_or_not_at_all(tables, date):
    assert of("metric", *tables)["COUNT(*)"].date_column == date


def test_names_are_readable_distinct_and_in_both_languages():
    found = proposals("shops s_city:t s_year s_name:t", "Customers City:t", "주문 결제수단:t")
    assert {each.name: each.synonyms for each in found if each.kind == "dimension"} == {
        "Shop city": ["상점 도시"],
        "Shop year": ["상점 연도"],
        "Shop": ["상점"],
        "Customer city": ["고객 도시"],
        "Payment method": ["결제 수단"],
    }


def test_pages_of_a_large_source_do_not_share_names():
    tables = [f"sales_{number} id* amount region:t" for number in range(60)]
    found = proposals(*tables, only=range(1, 51)) + proposals(*tables, only=range(51, 61))
    assert len({name_key(each.name) for each in found}) == len(found) == 180
