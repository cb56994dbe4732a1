"""Finds the text columns that a source compares loosely, so that their mart finds and groups the same rows.

The source is asked, because the answer depends on the column, its table, the server and the expression.
"""

from collections.abc import Callable, Mapping, Sequence

from catalog.errors import Invalid, QueryFailed
from catalog.sql.dialect import Dialect
from catalog.sql.tokens import tokenize
from governance.gateway import QueryResult

# By DuckDB's name for a collation, the text that it takes for 'a'.
_SAME_AS_A = {"NOCASE": "A", "NOACCENT": "á"}


def collations_of(
    sql: str, dialect: Dialect, is_text: Mapping[str, bool], run: Callable[[str], QueryResult]
) -> dict[str, str]:
    """Such as {"email": "NOCASE"}. `is_text` has every column, in order. `run` gets queries that read no row."""
    text, tokens = tokenize(sql, dialect)
    query = text[: max(token.end for token in tokens if token.key != ";")]
    found: dict[int, list[str]] = {}
    places = [place for place, name in enumerate(is_text) if is_text[name]]
    for collation, other in _SAME_AS_A.items():
        if not places:
            break
        try:
            [equal] = run(_probe(query, len(is_text), places, other)).rows
        except (QueryFailed, Invalid):  # such as a character set without the letter
            break
        # Where case counts, accents nearly always do, which saves most marts the second query.
        places = [place for place, is_equal in zip(places, equal, strict=True) if is_equal]
        for place in places:
            found.setdefault(place, []).append(collation)
    return {list(is_text)[place]: ".".join(names) for place, names in found.items()}


def _probe(query: str, width: int, places: Sequence[int], other: str) -> str:
    """In a UNION with a column, a constant takes the column's collation."""
    names = ", ".join(f"c{place}" for place in range(width))
    columns = ", ".join(f"c{place}" for place in places)
    constants = ", ".join("'a'" for _place in places)
    tests = ", ".join(f"c{place} = '{other}'" for place in places)
    return (
        f"WITH mart_rows ({names}) AS ({query}) SELECT {tests}"
        f" FROM (SELECT {columns} FROM mart_rows WHERE 1 = 0 UNION ALL SELECT {constants}) AS compared"
    )
