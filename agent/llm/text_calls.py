"""Finds what small models write into their text instead of sending it apart: tool calls, SQL and reasoning."""

import json
import re
import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import ToolCallPart

END_OF_REASONING = "</think>"  # some chat templates put the opening tag into the prompt

_BARE_SQL = r"^[ \t]*(?:SELECT\s|WITH\s+\S+\s+(?:\S+\s+)?AS\b)|\A\s*(?:select\s|with\s+\S+\s+as\s*\()"
_SQL_BLOCK = re.compile(
    r"```(?:\w*[ \t]*\n|(?i:sql)\b)?\s*(?P<fenced>(?:--[^\n]*\n\s*)*\(?(?i:SELECT|WITH)\b.*?)(?:```|\Z)"
    rf"|(?P<bare>(?:{_BARE_SQL}).*?(?:;(?=[ \t]*$)|(?=\n\n[A-Z]?[a-z가-힣])|\Z))",
    re.S | re.M,
)
_CALL_TAG = r"<tool_calls?>|<function[=_]|<\|python_tag\|>|\[TOOL_CALLS\]"
_JSON_START = re.compile(r"(?:\[\s*)?\{\s*\"")
_XML_CALL = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|\Z)", re.S)
_XML_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", re.S)
_MARKUP_TAIL = re.compile(r"(?:```\w*\s*)?\Z")
# From here on, text that is still arriving may turn out to be one of the above. So may its last, unfinished word.
_UNSURE = re.compile(r"[<{]|``|\[\s*(?:\{|\Z)|\[TOOL_CALLS|^[ \t]*(?:SELECT|WITH|select|with)\b|(?<!\S)\S+\Z", re.M)


class MalformedCall(Exception):
    """The text sets out to call a tool, but cannot be parsed."""


@dataclass(frozen=True)
class SqlBlocks:
    """Has the SQL in a reply passed to `tool`. `ran` holds the queries that have already given a result."""

    tool: str
    ran: Collection[str] = ()


@dataclass(frozen=True)
class Parsed:
    text: str
    calls: list[ToolCallPart] = field(default_factory=list)


def without_reasoning(text: str) -> str:
    _reasoning, closed, answer = text.rpartition(END_OF_REASONING)
    return answer.lstrip() if closed else answer


def settled(text: str) -> str:
    """Return the start of an unfinished reply that is sure to be no call."""
    text = without_reasoning(text)
    return text[: unsure.start()] if (unsure := _UNSURE.search(text)) else text


def parse(text: str, tools: Collection[str], sql: SqlBlocks | None) -> Parsed:
    """What follows a call is dropped, as the model wrote it without the call's result."""
    text = without_reasoning(text)
    if not tools:
        return Parsed(text)
    found = [*_xml_calls(text)] or [*_json_calls(text, tools, sql)]
    names = "|".join(map(re.escape, tools))
    begun = re.search(rf"{_CALL_TAG}|\{{\s*[\"'](?:name|tool)[\"']\s*:\s*[\"'](?:{names})[\"']", text)
    if found:
        start = min(found[0][0], begun.start() if begun else len(text))
        return Parsed(_MARKUP_TAIL.sub("", text[:start]), [call for _start, call in found])
    if begun:
        raise MalformedCall
    return _queries(text, sql) if sql else Parsed(text)


def _queries(text: str, sql: SqlBlocks) -> Parsed:
    ran = set(map(_normal, sql.ran))
    text = _SQL_BLOCK.sub(lambda block: "" if _normal(block["fenced"] or block["bare"]) in ran else block[0], text)
    queries = [(block["fenced"] or block["bare"]).strip() for block in _SQL_BLOCK.finditer(text)]
    prose = _SQL_BLOCK.sub("", text).strip()
    # Beside an answer from a result, SQL is a suggestion. Otherwise the prose only introduces it, or guesses.
    if not queries or (ran and prose and not re.fullmatch(r"[^\n.]*:", prose)):
        return Parsed(text)
    return Parsed("", [_call(sql.tool, {"sql": query}) for query in dict.fromkeys(queries)])


def _normal(sql: str) -> str:
    return "".join(sql.split()).rstrip(";")


def _xml_calls(text: str) -> Iterator[tuple[int, ToolCallPart]]:
    """Qwen's coding models write each argument as an element, and Llama writes them as JSON."""
    for found in _XML_CALL.finditer(text):
        yield found.start(), _call(found[1], dict(_XML_ARGUMENT.findall(found[2])) or found[2].strip())


def _json_calls(text: str, tools: Collection[str], sql: SqlBlocks | None) -> Iterator[tuple[int, ToolCallPart]]:
    decoder, position = json.JSONDecoder(strict=False), 0  # not strict, as models break lines inside SQL
    while start := _JSON_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except ValueError:
            position = start.end()
        except RecursionError:
            return
        else:
            yield from ((start.start(), call) for call in _calls_in(value, tools, sql))


def _calls_in(value: Any, tools: Collection[str], sql: SqlBlocks | None) -> Iterator[ToolCallPart]:
    match value:
        case [*items] | {"tool_calls": [*items]}:
            for item in items:
                yield from _calls_in(item, tools, sql)
        case {"function": dict(inner)} | {"tool_call": dict(inner)}:
            yield from _calls_in(inner, tools, sql)
        case {"name": str(name)} | {"tool": str(name)} | {"function": str(name)}:
            given = next((value[key] for key in ("arguments", "parameters", "args") if key in value), None)
            if name in tools or isinstance(given, dict):
                yield _call(name, given if isinstance(given, dict | str) else {})
        case {"sql": str()} if sql:
            yield _call(sql.tool, value)


def _call(name: str, arguments: dict[str, Any] | str) -> ToolCallPart:
    # As JSON text, like a server's own calls. Nine letters and digits is the one id that every provider takes.
    return ToolCallPart(
        name,
        arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False),
        uuid.uuid4().hex[:9],
    )
