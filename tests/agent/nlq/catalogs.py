"""A small catalog made of plain values, for the tests that need no database."""

from datetime import date
from itertools import count

from catalog.info import ColumnInfo, DimensionInfo, JoinInfo, MetricInfo, SourceInfo, TableInfo
from catalog.semantic.query import Filter, RecordQuery
from catalog.sql.types import Kind
from governance.access.effective import Access
from governance.guard.policy import Policy, Rule, TablePolicy

TODAY = date(2026, 7, 16)  # a Thursday
_ids = count(1)


def table(name, columns, key="id"):
    """`columns` is like "id:integer name", where text is the default."""
    pairs = [(*column.split(":"), "text")[:2] for column in columns.split()]
    infos = tuple(ColumnInfo(column, kind=Kind(kind), primary_key=column in key.split()) for column, kind in pairs)
    return TableInfo(next(_ids), "main", name, infos)


def metric(on, names, aggregate, **more):
    name, *synonyms = names.split("|")
    return MetricInfo(next(_ids), name, on.id, aggregate, synonyms=tuple(synonyms), **more)


def dimension(on, names, column, key="", **values):
    name, *synonyms = names.split("|")
    named = {value: tuple(filter(None, names.split("|"))) for value, names in values.items()}
    return DimensionInfo(next(_ids), name, on.id, column, key, tuple(synonyms), values=named)


def join(on, columns, target, target_columns="id"):
    return JoinInfo(on.id, tuple(columns.split()), target.id, tuple(target_columns.split()))


def source(name, tables, joins=(), metrics=(), dimensions=(), engine="duckdb"):
    by_id = {each.id: each for each in tables}
    return SourceInfo(next(_ids), name, engine, "main", by_id, tuple(joins), tuple(metrics), tuple(dimensions))


def access_to(*sources, **rules):
    """Grant every table whole, but for those named: a `Rule` restricts one, and None withholds it."""
    return Access(
        {
            each.name: Policy(
                each,
                {
                    pk: TablePolicy(info, (rule,))
                    for pk, info in each.tables.items()
                    if (rule := rules.get(info.name, Rule()))
                },
                {},
            )
            for each in sources
        }
    )


def _condition(given):
    text = f"{given.dimension.name}={'|'.join(given.values)}" if isinstance(given, Filter) else given.term.name
    return "not " * given.negated + text


def _days(period):
    return f"{period.start or ''}..{period.last}"


def summary(query):
    """A reading on one line, as the cases state it."""
    if isinstance(query, RecordQuery):
        subject = query.dimensions[0]
        listed = subject.name if subject.id else query.source.tables[subject.table_id].name
        parts = [f"{'count' if query.counted else 'list'} {listed}", *map(_condition, query.filters)]
        parts += [f"{'without' if query.absent else 'with'} {summary(query.activity)}"] if query.activity else []
        return ", ".join(parts)
    parts = [" + ".join(each.name for each in query.metrics)]
    parts += [f"by {each.name}" for each in query.dimensions] + [f"by {query.grain}"] * bool(query.grain)
    parts += map(_condition, query.filters)
    parts += [f"{each.metric.name}{each.op}{each.value:f}" for each in query.thresholds]
    if query.period:
        parts.append(_days(query.period))
    if query.compare:
        parts.append(query.compare if isinstance(query.compare, str) else f"against {_days(query.compare)}")
    parts += query.calculations
    if query.share_of is not None:
        parts.append(f"of {' '.join(map(_condition, query.share_of)) or 'all'}")
    if query.rank:
        parts.append(f"{'top' if query.rank.descending else 'bottom'} {query.rank.limit or 'all'}")
        parts += [f"per {each if isinstance(each, str) else each.name}" for each in query.rank.per]
    return ", ".join(parts + ["counted"] * query.counted)


regions = table("regions", "id:integer name")
nations = table("nations", "id:integer name region_id:integer")
customers = table("customers", "id:integer name city state nation_id:integer")
orders = table("orders", "id:integer customer_id:integer total:decimal status placed:date shipped:date")
suppliers = table("suppliers", "id:integer name nation_id:integer")
parts = table("parts", "id:integer genre")
stock = table("stock", "part_id:integer supplier_id:integer shelf", key="part_id supplier_id")
lines = table("lines", "id:integer order_id:integer part_id:integer supplier_id:integer price:decimal sold:timestamp")
SHOP = source(
    "shop",
    [regions, nations, customers, orders, suppliers, parts, stock, lines],
    [
        join(nations, "region_id", regions),
        join(customers, "nation_id", nations),
        join(orders, "customer_id", customers),
        join(suppliers, "nation_id", nations),
        join(lines, "order_id", orders),
        join(lines, "part_id", parts),
        join(lines, "part_id supplier_id", stock, "part_id supplier_id"),
        join(stock, "part_id", parts),
        join(stock, "supplier_id", suppliers),
        join(parts, "id", stock, "part_id"),
    ],
    [
        metric(orders, "order total|sales|주문 총액|매출", "SUM(total)", date_column="placed"),
        metric(orders, "order count|orders|orders placed|주문 수|주문", "COUNT(*)", date_column="placed"),
        metric(orders, "average order value|평균 주문 금액", "AVG(total)", date_column="placed"),
        metric(orders, "shipments|배송 건수", "COUNT(*)", filter="status = 'F'", date_column="shipped"),
        metric(lines, "revenue|수익", "SUM(price)", date_column="sold"),
        metric(customers, "customer count|customers|고객 수", "COUNT(*)"),
        metric(parts, "part count", "COUNT(*)"),
    ],
    [
        dimension(regions, "region|지역", "name", ASIA="아시아", EUROPE="유럽"),
        dimension(nations, "nation|country|국가|나라", "name", "id", FRANCE="프랑스", KOREA="South Korea|한국"),
        dimension(customers, "customer|고객", "name", "id"),
        dimension(customers, "city|도시", "city", Ansan="안산", Seoul="서울", Tokyo="도쿄", Georgia=""),
        dimension(customers, "state", "state", IN="Indiana", Georgia=""),
        dimension(orders, "status|상태", "status", F="fulfilled|완료"),
        dimension(parts, "genre|장르", "genre", Rock="록", **{"R&B/Soul": "", "Rock And Roll": ""}),
        dimension(stock, "shelf", "shelf"),
    ],
)

marketing = table("marketing", "id:integer day:date channel spend:decimal clicks:integer total:decimal country")
CRM = source(
    "crm",
    [marketing],
    metrics=[
        metric(marketing, "ad spend|marketing|마케팅|광고비", "SUM(spend)", date_column="day"),
        metric(marketing, "clicks|marketing|마케팅|클릭 수", "SUM(clicks)", date_column="day"),
        metric(marketing, "campaign revenue|revenue|캠페인 수익", "SUM(total)", date_column="day"),
    ],
    dimensions=[dimension(marketing, "channel|채널", "channel"), dimension(marketing, "country|국가", "country")],
)
EVERYTHING = access_to(SHOP, CRM)
