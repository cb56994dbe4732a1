"""The sums and averages that a table's column names suggest, with revenue and the figures that go with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.info import ColumnInfo, Format
from catalog.search import schema_names
from catalog.search.schema_names import Shape, Words, is_korean, meanings, senses, words_of
from catalog.sql.types import NUMERIC, Kind

_SALES = {"order", "invoice", "sale", "sales", "receipt", "booking", "line", "lineitem"}
_NOT_SALES = {"purchase", "po", "supplier", "vendor", "refund", "return", "cart", "quote", "work", "stock", "expense"}
_CURRENCIES = {"usd", "eur", "gbp", "krw", "jpy", "cny", "cad", "aud", "chf", "inr"}
_UNITS = {"milliseconds": "ms", "seconds": "s", "minutes": "min", "hours": "h", "kg": "kg", "km": "km"}

# How strongly a figure claims the name "revenue". The strongest claim in a source gets it.
NAMED_REVENUE, LINE_TOTAL, ORDER_TOTAL, PAYMENT = 4, 3, 2, 1


@dataclass(frozen=True)
class Figure:
    sql: str
    words: Words
    format: Format
    useful: bool = True
    caution: str = ""
    revenue: int = 0
    known_as: str = ""  # what people call it, if its table is the one that holds the source's sales
    fraction: str = ""  # a column that it takes to be between 0 and 1


def figures_of(shape: Shape, columns: Sequence[ColumnInfo]) -> list[Figure]:
    """`columns` are those that are neither keys nor references."""
    found: list[Figure] = []
    for column in columns:
        words = tuple(word for word in shape.words[column] if word.text not in _CURRENCIES)
        if words and (function := schema_names.function_for(column, words)):
            found += _of_column(shape, column, function)
    if "repeated" not in senses(shape.noun):
        found += _priced(shape, [column for column in columns if column.kind in NUMERIC and not column.personal_mask])
    if any("currency" in meanings(words) for words in shape.words.values()):
        mixed = _("The table has a currency column. Accept this only if its amounts are in one currency.")
        found = [replace(each, caution=mixed) if _is_money(each.words) else each for each in found]
    return found


def records_sales(shape: Shape) -> bool:
    said = set(meanings(shape.noun))
    return bool(said & _SALES) and not said & _NOT_SALES and shape.noun[-1].sense in ("event", "part", "amount")


def _is_money(words: Words) -> bool:
    return "amount" in senses(words) or bool({"price", "balance", "salary"} & {*meanings(words)})


def _said(shape: Shape, column: ColumnInfo) -> set[str]:
    """Its words, without those that only repeat the table's name or give a currency."""
    return {*meanings(shape.words[column])} - {*meanings(shape.noun)} - _CURRENCIES - {"line", "item"}


def _format(shape: Shape, column: ColumnInfo, *, whole: bool) -> Format:
    said = meanings(shape.words[column])
    if currency := next((word for word in said if word in _CURRENCIES), ""):
        return Format("currency", currency.upper())
    return Format(decimals=None if whole else 2, unit=_UNITS.get(said[-1], ""))


def _of_column(shape: Shape, column: ColumnInfo, function: str) -> Iterator[Figure]:
    words, said, name = shape.words[column], _said(shape, column), quote_name(column.name)
    sells = records_sales(shape)
    has_quantity = any("quantity" in senses(each) for each in shape.words.values())
    if schema_names.holds_levels(shape, words):
        function = "AVG"
    elif _is_stock(words) or (sells and not has_quantity and said <= {"price", "sale"} and "price" in said):
        function = "SUM"
    average = Figure(f"AVG({name})", words, _format(shape, column, whole=False))
    if function == "AVG":
        # A plain average of lines' prices or discounts ignores how many were sold at each.
        yield replace(average, useful=not (sells and has_quantity))
        return
    total = Figure(f"SUM({name})", words, _format(shape, column, whole=column.kind is Kind.INTEGER))
    if {"revenue", "sales"} & {*meanings(words)} and said <= {"revenue", "sales", "total", "amount", "net"}:
        yield replace(total, revenue=NAMED_REVENUE)
    elif sells and said <= {"total", "amount", "price", "sale"}:
        is_line = shape.noun[-1].sense == "part"
        yield replace(total, revenue=LINE_TOTAL if is_line else ORDER_TOTAL)
        if not is_line:
            yield replace(average, known_as="average order value")
    elif meanings(shape.noun) == ["payment"] and said <= {"total", "amount"}:
        yield replace(total, revenue=PAYMENT)
    else:
        yield replace(total, known_as="units sold" if sells and _is_quantity(said) else "")


def _is_stock(words: Words) -> bool:
    return "stock" in meanings(words) and {*meanings(words)} <= {"stock", "in", "units", "quantity", "count"}


def _is_quantity(said: set[str]) -> bool:
    return bool(said & {"quantity", "units"}) and said <= {"quantity", "units", "order", "ordered", "sold", "sale"}


def _priced(shape: Shape, columns: Sequence[ColumnInfo]) -> Iterator[Figure]:
    """Price times quantity: what a line sold for, or what a product's stock is worth."""
    said = {column: _said(shape, column) for column in columns}
    prices = [c for c in columns if "price" in said[c] and said[c] <= {"price", "unit", "each", "per", "sale"}]
    counts = [c for c in columns if _is_quantity(said[c])]
    stocks = [c for c in columns if _is_stock(shape.words[c])]
    extended = [c for c in columns if said[c] == {"extended", "price"}]
    discounts = [c for c in columns if "discount" in said[c] and shape.words[c][-1].sense not in ("key", "category")]
    stated = any(each and each <= {"total", "amount", "subtotal", "net", "revenue", "sales"} for each in said.values())
    sells = records_sales(shape)
    if len(prices) == len(stocks) == 1:
        sql = f"SUM({quote_name(prices[0].name)} * {quote_name(stocks[0].name)})"
        yield Figure(sql, words_of("stock amount"), _format(shape, prices[0], whole=False))
    factors = extended if len(extended) == 1 and discounts else [*prices, *counts] * (len(prices) == len(counts) == 1)
    if not factors or stated or len(discounts) > 1 or (shape.is_lasting and not sells):
        return
    gross = " * ".join(quote_name(column.name) for column in factors)
    shown = _format(shape, factors[0], whole=all(c.kind is Kind.INTEGER for c in factors) and not discounts)
    words = words_of("금액" if is_korean(factors[0].name) else "amount")
    net = Figure(f"SUM({gross})", words, shown, revenue=LINE_TOTAL * sells)
    if discounts:
        yield Figure(net.sql, words_of("gross amount"), shown, known_as="gross sales" * sells)
        net = _discounted(net, gross, discounts[0], shape.words[discounts[0]])
        if "amount" not in senses(shape.words[discounts[0]]):  # which has a sum of its own
            sql = f"SUM({gross} * {_share(discounts[0], fraction=bool(net.fraction))})"
            yield replace(net, sql=sql, words=words_of("discount amount"), revenue=0)
    yield net


def _share(discount: ColumnInfo, *, fraction: bool) -> str:
    return _or_zero(discount) + ("" if fraction else " / 100.0")


def _or_zero(column: ColumnInfo) -> str:
    return f"COALESCE({quote_name(column.name)}, 0)" if column.nullable else quote_name(column.name)


def _discounted(figure: Figure, gross: str, discount: ColumnInfo, words: Words) -> Figure:
    said = set(meanings(words))
    if "amount" in senses(words):
        return replace(figure, sql=f"SUM({gross} - {_or_zero(discount)})")
    fraction = discount.kind is not Kind.INTEGER and not said & {"percent", "percentage"}
    figure = replace(figure, sql=f"SUM({gross} * (1 - {_share(discount, fraction=fraction)}))")
    if fraction:
        return replace(figure, fraction=discount.name)
    if discount.kind is Kind.INTEGER and said & {"percent", "percentage", "rate"}:
        return figure
    unsure = _("Accept this only if %(column)s is a percentage, with 15 for 15%%.") % {"column": discount.name}
    return replace(figure, caution=unsure)
