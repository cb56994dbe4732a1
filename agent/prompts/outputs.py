"""Tool output as the model reads it: as much as fits, and always a plain statement of what was left out."""

from agent.models import Result
from agent.prompts import tokens

ROWS_SHOWN = 50
CELL_CHARS = 300


def describe_result(result: Result, budget: int) -> str:
    header = tokens.compact([column["name"] for column in result.columns])
    lines = (tokens.compact([_cell(value) for value in row]) for row in result.rows[:ROWS_SHOWN])
    shown = tokens.leading(lines, budget - tokens.count(header))
    total = len(result.rows)
    if result.truncated:
        summary = f"Row count: {total}, truncated by the row cap. The query has more rows; how many is unknown."
    else:
        summary = f"Row count: {total}, which is the complete result."
    if len(shown) < total:
        summary += f" You see only the first {len(shown)}; the user sees all {total}."
    return "\n".join([summary, header, *shown])


def describe_value(value: object, budget: int) -> str:
    if not isinstance(value, list):
        return tokens.compact(value)
    shown = tokens.leading(map(tokens.compact, value), budget)
    summary = f"Items: {len(value)}." + (f" You see only the first {len(shown)}." if len(shown) < len(value) else "")
    return "\n".join([summary, *shown])


def _cell(value: object) -> object:
    text = tokens.compact(value) if isinstance(value, list | dict) else value
    return f"{text[:CELL_CHARS]}… (shortened)" if isinstance(text, str) and len(text) > CELL_CHARS else value
