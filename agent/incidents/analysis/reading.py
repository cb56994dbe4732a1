"""The agent's two tools: they show the tracked files of one commit, filtered, and nothing else."""

from functools import cache
from typing import Annotated

import pydantic

from agent.incidents import code
from agent.incidents.analysis import files
from agent.prompts import tokens

LINE_CHARS = 400
MATCHES = 8
AROUND_MATCH = 2


class Search(pydantic.BaseModel):
    """Find files by a name, an exact string or a few words. Gives the best place in each."""

    query: str


class Read(pydantic.BaseModel):
    """Read a file from a line on. The path is from the repository's root."""

    path: str
    start_line: Annotated[int, pydantic.Field(ge=1)] = 1


class Reader:
    def __init__(self, tree: code.Tree) -> None:
        self.tree = tree
        self._lines = cache(self._load)

    def _load(self, path: str) -> list[str]:
        files.require_readable(self.tree, path)
        return [line.rstrip("\n") for line in files.lines_of(files.filtered(path, self.tree.read(path)))]

    def read(self, path: str, start: int, budget: int) -> str:
        lines = self._lines(path)
        if start > len(lines):
            return f"{path} has {len(lines)} lines."
        numbered = (_numbered(number, line) for number, line in enumerate(lines[start - 1 :], start))
        shown = tokens.leading(numbered, budget - tokens.count(path) - tokens.PART_OVERHEAD * 2)
        return f"{path}, lines {start}-{start + len(shown) - 1} of {len(lines)}\n{''.join(shown)}"

    def around(self, path: str, line: int, budget: int) -> str:
        """What leads up to a line explains more than what follows it."""
        earlier = reversed(list(enumerate(self._lines(path)[: line - 1], 1)))
        lead = tokens.leading((_numbered(*each) for each in earlier), budget * 3 // 5 - tokens.count(path))
        return self.read(path, max(min(line, len(self._lines(path))) - len(lead), 1), budget)

    def search(self, query: str, budget: int) -> str:
        """Excerpts are cut from the filtered file: cut first, they could hold part of a secret."""
        places = []
        for found in code.search(self.tree, query, MATCHES):
            if not files.holds_secrets(found.path):
                lines = files.lines_of(files.filtered(found.path, next(self.tree.texts([found.path]))[1]))
                first = max(found.line - AROUND_MATCH, 1)
                near = enumerate(lines[first - 1 : found.line + AROUND_MATCH], first)
                places += [f"{found.path}\n", *(_numbered(number, line.rstrip("\n")) for number, line in near)]
        return "".join(tokens.leading(places, budget)) if places else "Nothing was found."


def _numbered(number: int, line: str) -> str:
    return f"{number}|{line[:LINE_CHARS]}{' … (line cut)' if len(line) > LINE_CHARS else ''}\n"
