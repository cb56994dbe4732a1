import pytest

from agent.onboarding.proposals import propose
from agent.onboarding.unique_names import name_key
from catalog.info import ColumnInfo, Format, JoinInfo, SourceInfo, TableInfo
from catalog.sql.types import Kind

KINDS = {"": Kind.INTEGER, "t": Kind.TEXT, "d": Kind.DATE, "p": Kind.TEXT, "f": Kind.FLOAT}


def proposals(*tables, only=None, joins=()):
    """A table is `name column…`. `*` marks a key; `:t` is text, `:d` a date, `:f` a float and `:p` personal text."""

    def column(spec):
        name, _, kind = spec.partition(":")
        return ColumnInfo(
            name.strip("*"), "", KINDS[kind], primary_key="*" in name, personal_mask="full" * (kind == "p")
        )

    specs = enumerate(map(str.split, tables), 1)
    infos = {pk: TableInfo(pk, "main", name, tuple(map(column, rest)), name[:2] == "v_") for pk, (name, *rest) in specs}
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


def test_private_details_and_free_text_make_no_dimensions():
    table = "customers id* name:p notes:t gender:t city:p address_type:t bio:t country:t"
    assert list(of("dimension", table)) == ["name", "country"]
    assert not of("dimension", "addresses id* address:t")


@pytest.mark.parametrize(
    ("table", "name", "definition"),
    [
        ("clients id* contact_name:t company_name:t", "Client", "company_name"),
        ("carriers id* company_name:t", "Carrier", "company_name"),
        ("고객 고객번호* 고객명:p", "Customer", "고객명"),
        (
            "staff id* title:t LastName:p FirstName:p",
            "Staff",
            """TRIM(COALESCE("FirstName", '') || ' ' || COALESCE("LastName", ''))""",
        ),
    ],
)
def test_people_and_companies_are_grouped_by_name_and_kept_apart_by_key(table, name, definition):
    found = of("dimension", table)[definition]
    assert (found.name, bool(found.key_column), found.ticked) == (name, True, True)


def called(word, *tables):
    found = [each for each in proposals(*tables) if word in (each.name.lower(), *each.synonyms)]
    assert len(found) < 2
    return found[0] if found else None


@pytest.mark.parametrize(
    ("tables", "sql"),
    [
        (["invoices id* total", "invoice_lines invoice_id unit_price qty"], 'SUM("unit_price" * "qty")'),
        (["order_items price quantity discount:f"], 'SUM("price" * "quantity" * (1 - COALESCE("discount", 0)))'),
        (["sales price qty discount_pct"], 'SUM("price" * "qty" * (1 - COALESCE("discount_pct", 0) / 100.0))'),
        (["sales price qty discount_amount"], 'SUM("price" * "qty" - COALESCE("discount_amount", 0))'),
        (["order_items price quantity line_total"], 'SUM("line_total")'),
        (["orders id* total_amount", "payments id* amount"], 'SUM("total_amount")'),
        (["payments id* amount"], 'SUM("amount")'),
        (["주문상세 단가 수량"], 'SUM("단가" * "수량")'),
        (["purchase_order_lines unit_price quantity"], None),
        (["products id* name:t price quantity"], None),
        (["orders id* amount", "invoices id* amount"], None),
    ],
)
def test_the_one_figure_that_is_clearly_sales_is_called_revenue(tables, sql):
    for word in ("revenue", "매출"):
        found = called(word, *tables)
        assert (found and found.definition) == sql


def test_revenue_is_unticked_if_its_discount_could_be_a_percentage_or_an_amount():
    assert not called("revenue", "order_items price quantity discount").ticked


def test_formats_follow_types_and_names():
    found = of("metric", "calls id* fee:f revenue_krw clicks duration_seconds")
    assert {sql: each.figure.format for sql, each in found.items() if each.figure} == {
        'SUM("fee")': Format(decimals=2),
        'SUM("revenue_krw")': Format("currency", "KRW"),
        'SUM("clicks")': Format(),
        'AVG("duration_seconds")': Format(decimals=2, unit="s"),
    }


@pytest.mark.parametrize(
    ("table", "noun"),
    [
        ("members id* joined_on:d age", "member"),
        ("회원 id* 가입일:d", "member"),
        ("gyms id* name:t created_at:d", "gym"),
    ],
)
def test_a_head_count_is_undated_and_new_arrivals_are_dated(table, noun):
    dated = {each.name: bool(each.date) for each in proposals(table) if each.kind == "metric"}
    assert dated.pop(f"New {noun}s")
    assert f"{noun.title()} count" in dated
    assert not any(dated.values())


def test_a_shared_name_goes_to_the_customer_and_a_synonym_never_takes_a_table_s_name():
    tables = ["suppliers id* country:t", "customers id* country:t", "invoices id* total", "orders id* status:t"]
    assert called("국가", *tables).name == "Customer country"
    assert called("orders", *tables).table.name == "orders"


def test_only_events_are_counted_under_their_bare_plural():
    tables = ["suppliers id* name:t", "orders id* supplier_id"]
    assert called("orders", *tables).name == "Order count"
    assert not called("suppliers", *tables)


def test_each_way_to_a_table_gets_a_dimension():
    found = proposals("airports id* name:t", "flights id* origin_airport_id destination_airport_id")
    assert {each.name: each.via for each in found if each.kind == "dimension"} == {
        "Airport": (),
        "Origin airport": ("flights.origin_airport_id",),
        "Destination airport": ("flights.destination_airport_id",),
    }
    tables = ["nations id* name:t", "customers id* nation_id", "suppliers id* nation_id"]
    nation = called("nation", *tables, "sales id* customer_id supplier_id amount")
    assert (nation.name, nation.via) == ("Customer nation", ("customers.nation_id",))


def test_views_partitions_lookups_and_links_add_no_ticked_noise():
    found = proposals(
        "payments id* amount genre_id",
        "payments_2024_01 id* amount genre_id",
        "genres id* name:t",
        "us_states id* name:t",
        "months id* name:t",
        "v_payment_list id category:t price",
        "v_store_totals store:t total_sales",
    )
    assert {each.name for each in found if each.ticked and each.name} == {"Payment count", "Payment amount", "Genre"}
    assert {each.table.name for each in found if not each.ticked} == {"us_states", "months", "v_store_totals"}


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
    assert {each.name: each.synonyms[:1] for each in found if each.kind == "dimension"} == {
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
