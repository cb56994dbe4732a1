"""What a model is told of a tool's output: what it may see, as much as fits, and plainly what was left out."""

from dataclasses import asdict, dataclass, is_dataclass

from agent.llm import tokens
from agent.models import Result
from catalog.errors import StewardError
from catalog.info import Format
from catalog.semantic.display import Column, cell_text, marked
from governance.access.clearance import may_send
from governance.gateway import RevealingError
from governance.gateway.placeholders import Placeholders

ROWS_SHOWN = 50
CELL_CHARS = 300
VALUES_WITHHELD = "The values are withheld from you by policy. The user sees the table: refer to it, and state none."
NOTHING_MATCHED = "Nothing matched. Before you report that, check how the values are spelled and which dates exist."
ERROR_WITHHELD = (
    "The query failed as it ran, on a value (a cast, an overflow, a division by zero, a format). "
    "The engine's message is withheld from you by policy."
)


def _readable(value: object, column: Column) -> object:
    """As the user sees it, except that dates stay as a query takes them, and a plain number gets no separators."""
    if column["type"] == "date":
        return value and marked(str(value), value, column)
    if column.get("format") and column["format"] != asdict(Format()):
        return cell_text(value, column) or value
    text = cell_text(value, {**column, "format": None})
    return float(text) if text and isinstance(value, float) and not column.get("period") else text or value


@dataclass(frozen=True)
class Disclosure:
    ceiling: int
    placeholders: Placeholders

    def allows(self, level: int) -> bool:
        """Whether stored values of this security level may be sent."""
        return may_send(self.ceiling, level, has_values=True)

    def result(self, result: Result, budget: int) -> str:
        total = len(result.rows)
        if result.truncated:
            summary = f"Row count: {total}, truncated by the row cap. The query has more rows; how many is unknown."
        else:
            summary = f"Row count: {total}, which is the complete result."
        # An engine may name a column after its expression, values put back included.
        echoed = result.sql != result.template
        names = [c["name"] if not echoed or c["name"] in result.template else "?" for c in result.columns]
        header = self.placeholders.hide(tokens.compact(names))
        if not self.allows(result.level):
            return f"{summary} {VALUES_WITHHELD}\n{header}"
        lines = (
            tokens.compact(
                [
                    self._cell(value, result.columns[place], personal=place in result.personal)
                    for place, value in enumerate(row)
                ]
            )
            for row in result.rows[:ROWS_SHOWN]
        )
        shown = tokens.leading(lines, budget - tokens.count(header))
        if total <= 1 and not any(result.rows[0] if total else []) and "'" in result.template:
            summary += f" {NOTHING_MATCHED}"
        if len(shown) < total:
            summary += f" You see only the first {len(shown)}; the user sees all {total}."
        return "\n".join([summary, header, *shown])

    def value(self, value: object, budget: int) -> str:
        if not isinstance(value, list):
            return self.placeholders.hide(tokens.compact(vars(value) if is_dataclass(value) else value))
        shown = tokens.leading((self.placeholders.hide(tokens.compact(item)) for item in value), budget)
        cut = f" You see only the first {len(shown)}." if len(shown) < len(value) else ""
        return "\n".join([f"Items: {len(value)}.{cut}", *shown])

    def error(self, error: StewardError) -> str:
        withheld = isinstance(error, RevealingError) and (error.personal or not self.allows(error.level))
        return f"Error ({error.code}): {ERROR_WITHHELD if withheld else self.placeholders.hide(error.message)[:1000]}"

    def _cell(self, value: object, column: Column, *, personal: bool) -> object:
        # Hidden before it is shortened: half of a phone number would no longer be recognised.
        value = self.placeholders.hide_cell(value if personal else _readable(value, column), personal=personal)
        text = tokens.compact(value) if isinstance(value, list | dict) else value
        return f"{text[:CELL_CHARS]}… (shortened)" if isinstance(text, str) and len(text) > CELL_CHARS else value
