"""What real parsers say about a file: whether it is well formed, and what it imports. None of them runs it."""

import ast
import json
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


def language_of(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


def parses(path: str, text: str) -> bool | None:
    """Return None if there is no parser for this kind of file."""
    text = text.removeprefix("\ufeff")
    if load := _DATA.get(PurePosixPath(path).suffix):
        return _accepts(load, text)
    language = language_of(path)
    if language == "python":
        # The grammar forgives wrong indentation and Python's own parser does not, so that one decides.
        return _accepts(ast.parse, text)
    return not parse(language, text).has_error if language else None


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


def _accepts(load: Callable[[str], object], text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            load(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError, yaml.YAMLError):
        return False
    return True
