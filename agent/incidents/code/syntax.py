"""What real parsers say about a file: whether it is well formed, and what it imports. None of them runs it."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import yaml

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LANGUAGES = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), "python"),
    ".java": "java",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}
_DATA: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    **dict.fromkeys((".yaml", ".yml"), lambda text: list(yaml.parse(text, yaml.SafeLoader))),
}
_LITERAL = re.compile("string|comment|template|text|regex|number|integer|float|literal")  # in a node's type


def language_of(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


def parses(path: str, text: str) -> bool | None:
    """Return None if there is no parser for this kind of file."""
    line = faulty_line(path, text)
    return None if line is None else not line


def faulty_line(path: str, text: str) -> int | None:
    """Return the line of the first syntax error, 0 if there is none, and None if there is no parser."""
    text = text.removeprefix("\ufeff")
    if load := _DATA.get(PurePosixPath(path).suffix):
        return _refused_line(load, text)
    language = language_of(path)
    if language == "python":
        # The grammar forgives wrong indentation and Python's own parser does not, so that one decides.
        return _refused_line(ast.parse, text)
    if not language:
        return None
    node = parse(language, text)
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_point[0] + 1 if node.has_error else 0


def code_test(path: str, text: str) -> Callable[[int], bool]:
    """Return a test of whether an offset is in code, and in no literal or comment. None is, in what does not parse."""
    language = language_of(path)
    root = parse(language, text) if language else None

    def is_code(offset: int) -> bool:
        if root is None or root.has_error:
            return False
        at = len(text[:offset].encode(errors="replace"))
        node = root.descendant_for_byte_range(at, at + 1)
        while node and not _LITERAL.search(node.type):
            node = node.parent
        return node is None

    return is_code


def parse(language: str, text: str) -> "Node":
    """A syntax error, or the syntax of another version, spoils only the part of the tree that it is in."""
    from tree_sitter import Parser

    return Parser(_grammar(language)).parse(text.encode(errors="replace")).root_node


def select(language: str, root: "Node", query: str) -> list[dict[str, list["Node"]]]:
    """Return the captures of each match of a tree-sitter query."""
    from tree_sitter import Query, QueryCursor

    return [captures for _pattern, captures in QueryCursor(Query(_grammar(language), query)).matches(root)]


@cache
def _grammar(language: str) -> "Language":
    from tree_sitter import Language

    if language in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return Language(import_module(f"tree_sitter_{language}").language())


def _refused_line(load: Callable[[str], object], text: str) -> int:
    try:
        with warnings.catch_warnings(action="ignore"):
            load(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError, yaml.YAMLError) as error:
        named = re.findall(r"\bline (\d+)", str(error))  # each parser's message ends with the place
        return getattr(error, "lineno", None) or (int(named[-1]) if named else text.count("\n") + 1)
    return 0
