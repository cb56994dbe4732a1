"""Finds which columns hold personal data. Values pass through here and are never kept."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from stdnum.kr import rrn

from catalog.engines import Engine
from catalog.engines.base import FoundColumn, FoundTable
from catalog.engines.sampling import Values, Wanted, first_rows, search_ends
from catalog.errors import StewardError, Unavailable
from catalog.models import Column
from catalog.sql.types import NUMERIC, Kind
from governance.pii.column_names import kind_by_name, names_a_code
from governance.pii.detector import PersonalKind, find

Place = tuple[str, str, str]  # a column's schema, table and name

TABLES_A_QUERY = 50
COLUMNS_A_QUERY = 50
_D = "[0-9]"
# What the engine picks out of a long table for the detector: addresses, mobile numbers, grouped digits, long numbers
# and `name: value`. Each has its own quota, so that a column full of order numbers does not crowd out its one phone.
PATTERNS = ("@", f"010[-. 0-9]{_D * 3}[-. 0-9]{_D * 3}", f"{_D * 2}[-. ]{_D * 4}", _D * 8, "[a-z호][=:]")
_PHONE_WORDS = re.compile(r"phone|mobile|\b(?:tel|telno|hp|fax)\b|전화|휴대|핸드폰|연락처")
_NUMBER_WORDS = re.compile(
    rf"{_PHONE_WORDS.pattern}|card|jumin|resident|foreigner|passport|\b(?:cell|contact|rrn|brn)\b|(?:business|biz).*n[ou]"
    r"|카드|주민|등록 ?번호|여권|사업자"
)
_GROUPED_DIGITS = re.compile(r"(?!\d{1,9}$|\d{4}-\d\d-\d\d)\+?\(?(?:\d[-. ()]{0,2}){9,15}")
_NO_VALUE = re.compile(r"(?i:n/?a|none|null|unknown|tbd|없음|미정|미입력|미상|[-?.\s]*)")
_CODE = re.compile(r"[A-Za-z]{0,4}[-.]?\d[-.\d A-Z]*")
_SHAPES = str.maketrans(string.digits + string.ascii_letters, "9" * 10 + "A" * 52)
MANY = 5  # values of one shape, from which the shape is the column's own
_QUANTITY_WORDS = re.compile(r"\b(?:id|key|count|cnt|amount|amt|total|price|sales|revenue|limit|fee)\b|[액수료]$")


@dataclass(frozen=True)
class Verdict:
    outcome: Column.Sampling
    kinds: frozenset[str] = frozenset()


FAILED = Verdict(Column.Sampling.FAILED)


def worth_sampling(column: FoundColumn) -> bool:
    """Digits alone do not tell an id or an amount from a personal number, so a number's column must be named so."""
    if column.kind in NUMERIC:
        return _named(column.name, _NUMBER_WORDS)
    return column.kind in (Kind.TEXT, Kind.JSON, Kind.OTHER)


def _named(name: str, wanted: re.Pattern[str]) -> bool:
    words = re.sub(r"[_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(wanted.search(words)) and not _QUANTITY_WORDS.search(words)


def sample(engine: Engine, tables: Iterable[FoundTable], due: Callable[[Place, str], bool]) -> dict[Place, Verdict]:
    """Judge each column that is `due`, given its place and type. Raise `Unavailable` if the whole source is down."""
    verdicts: dict[Place, Verdict] = {}
    wanted = []
    for table in tables:
        columns = [column for column in table.columns if due((table.schema, table.name, column.name), column.type)]
        verdicts |= {(table.schema, table.name, column.name): Verdict(Column.Sampling.SKIPPED) for column in columns}
        names = [column.name for column in columns if worth_sampling(column)]
        wanted += [Wanted(table, names[at : at + COLUMNS_A_QUERY]) for at in range(0, len(names), COLUMNS_A_QUERY)]
    for at in range(0, len(wanted), TABLES_A_QUERY):
        for each, values in _read(engine, wanted[at : at + TABLES_A_QUERY]):
            for name in each.columns:
                verdicts[each.table.schema, each.table.name, name] = judge(name, values[name]) if values else FAILED
    return verdicts


def _read(engine: Engine, batch: Sequence[Wanted]) -> Iterator[tuple[Wanted, Values | None]]:
    try:
        starts = first_rows(engine, batch)
    except StewardError as error:
        _stop_if_down(engine, error)
        if len(batch) == 1:
            yield batch[0], None
        else:  # one broken view must not mask its neighbours
            for wanted in batch:
                yield from _read(engine, [wanted])
        return
    for wanted, (values, more) in zip(batch, starts, strict=True):
        try:
            further = search_ends(engine, wanted, PATTERNS) if more else {}
        except StewardError as error:
            _stop_if_down(engine, error)
            yield wanted, None
        else:
            yield wanted, {name: found | further.get(name, set()) for name, found in values.items()}


def _stop_if_down(engine: Engine, error: StewardError) -> None:
    if isinstance(error, Unavailable):  # a foreign table whose own server is down says so too
        engine.check()


def holds_personal_data(table: str, column: str, kind: Kind, cells: Iterable[str | None]) -> bool:
    """For a column whose cells are at hand, as an upload's are."""
    if kind_by_name(table, column, kind):
        return True
    is_read = kind is Kind.TEXT or (kind in NUMERIC and _named(column, _NUMBER_WORDS))
    return is_read and bool(judge(column, set(filter(None, cells))).kinds)


def judge(name: str, values: Collection[str]) -> Verdict:
    """One personal value is enough, unless it stands among codes of its shape: some pass a checksum by chance."""
    values = [value for value in values if not _NO_VALUE.fullmatch(value)]
    if not values:
        return Verdict(Column.Sampling.EMPTY)
    kinds: set[str] = set()
    codes = defaultdict(list)
    for value in values:
        if (digits := value.removesuffix(".0")).isdigit():
            codes[""].append(digits)
        elif _CODE.fullmatch(value):
            codes[value.translate(_SHAPES)].append(value)
        else:
            kinds |= _kinds(name, value)
    for shape, alike in codes.items():
        kinds |= _kinds_of_codes(name, alike, bare=not shape)
    # The detector knows few countries' own ways of writing a phone number. Here the name settles it.
    if _named(name, _PHONE_WORDS) and 2 * len(list(filter(_GROUPED_DIGITS.fullmatch, values))) >= len(values):
        kinds.add(PersonalKind.PHONE.value)
    return Verdict(Column.Sampling.DONE, frozenset(kinds))


def _kinds_of_codes(name: str, alike: list[str], *, bare: bool) -> set[str]:
    if names_a_code(name):
        # A lot number is often a date and a serial, as a resident number is. Only check digits tell them apart.
        checked = len(alike) >= MANY and 2 * sum(map(rrn.is_valid, alike)) > len(alike)
        return {PersonalKind.RESIDENT_NUMBER.value} if checked else set()
    found = [_kinds(name, code) or _kinds(name, _with_zeros(name, code) if bare else "") for code in alike]
    by_chance = (bare or len(alike) >= MANY) and 2 * sum(map(bool, found)) < len(found)
    return set() if by_chance else set().union(*found)


def _with_zeros(name: str, digits: str) -> str:
    """Stored as a number, a phone loses its leading 0, and so does the resident number of someone born after 1999."""
    if len(digits) < 8 or not _named(name, _NUMBER_WORDS):
        return ""
    return f"0{digits}" if len(digits) <= 10 else digits.zfill(13)


def _kinds(name: str, value: str) -> set[str]:
    # The column's name is the label that a password or a passport number needs to be recognised.
    return {finding.kind.value for finding in find(f"{name}: {value}") if finding.start > len(name)}
