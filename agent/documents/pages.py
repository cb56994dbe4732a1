"""A Markdown text as a page: its passages, which are searched and quoted, and its HTML."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator
from markdown_it import MarkdownIt
from markdown_it.token import Token

from agent.llm import tokens
from agent.models.chat import Citation
from catalog.fields import Level
from catalog.info import DocumentInfo
from governance.runtime.links import Link

PASSAGE_TOKENS = 600
HEADING_CHARS = 150
_markdown = MarkdownIt("js-default")  # tables and strikethrough; raw HTML stays text


@dataclass(frozen=True, eq=False)
class Passage:
    """What is under one heading, or a part of that if it is long."""

    page: "Page"
    name: str  # unique in the page
    headings: tuple[str, ...]  # its own comes last
    anchor: str
    text: str

    @property
    def citation(self) -> Citation:
        title = " › ".join(dict.fromkeys([self.page.title, *self.headings[-1:]]))
        return Citation(kind="document", title=title, link=self.page.link + (self.anchor and f"#{quote(self.anchor)}"))


@dataclass(frozen=True, eq=False)
class Page:
    slug: str
    text: str
    document: DocumentInfo | None = None  # a page of the manual has none

    @cached_property
    def title(self) -> str:
        return self.document.title if self.document else next(iter(self.passages[0].headings), self.slug)

    @cached_property
    def description(self) -> str:
        if self.document and self.document.description:
            return self.document.description
        blocks = _markdown.parse(self.passages[0].text)
        first = next((_plain(blocks[at + 1]) for at, block in enumerate(blocks) if block.type == "paragraph_open"), "")
        return Truncator(first).chars(160)

    @property
    def level(self) -> int:
        return self.document.level if self.document else Level.PUBLIC

    @property
    def link(self) -> str:
        return Link.DOCUMENT.to(self.slug)

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        names: Counter[str] = Counter()
        passages = []
        for headings, anchor, body in self._sections():
            for part in _parts(body):
                name = headings[-1] if headings else "(top)"
                names[name] += 1
                unique = name if names[name] == 1 else f"{name} ({names[name]})"
                passages.append(Passage(self, unique, headings, anchor, part))
        return tuple(passages)

    def section(self, first: Passage) -> Sequence[Passage]:
        """The passage, and the rest of what is under its heading."""
        rest = self.passages[self.passages.index(first) :]
        depth = len(first.headings)
        ends = (
            at for at, other in enumerate(rest) if other.anchor != first.anchor and not 0 < depth < len(other.headings)
        )
        return rest[: next(ends, None)]

    @cached_property
    def html(self) -> SafeString:
        blocks = _parse(self.text)
        for block in blocks:
            for child in block.children or ():
                # A browser fetches an image unasked, which tells its server who reads what.
                if child.type == "image" and (
                    self.document or not str(child.attrs["src"]).startswith(f"{Link.DOCUMENT.to()}/")
                ):
                    child.type = "text"
        return mark_safe(_markdown.renderer.render(blocks, _markdown.options, {}))

    def _sections(self) -> Iterator[tuple[tuple[str, ...], str, str]]:
        blocks, lines = _parse(self.text), self.text.split("\n")
        above: dict[str, str] = {}  # tag -> heading
        anchor, start = "", 0
        for at, block in enumerate(blocks):
            if block.type == "heading_open" and block.level == 0 and block.map:
                body = "\n".join(lines[start : block.map[0]])
                if above or body.strip():
                    yield tuple(above.values()), anchor, body
                above = {tag: heading for tag, heading in above.items() if tag < block.tag}
                above[block.tag] = _plain(blocks[at + 1])[:HEADING_CHARS]
                anchor, start = str(block.attrs["id"]), block.map[1]
        yield tuple(above.values()), anchor, "\n".join(lines[start:])


def _parse(text: str) -> list[Token]:
    """Headings get the ids that GitHub gives them, so that the manual's links work in both places."""
    blocks = _markdown.parse(text)
    seen: Counter[str] = Counter()
    for at, block in enumerate(blocks):
        if block.type == "heading_open":
            anchor = re.sub(r"[^\w -]", "", _plain(blocks[at + 1]).lower()).replace(" ", "-")[:HEADING_CHARS]
            block.attrs["id"] = f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1
    return blocks


def _plain(inline: Token) -> str:
    return "".join(" " if child.type.endswith("break") else child.content for child in inline.children or ())


def _parts(body: str) -> list[str]:
    """Cut between paragraphs where that is enough, else between lines, else between words."""
    parts, size = [""], 0
    for piece in _pieces(body.strip("\n")):
        if size + tokens.count(piece) > PASSAGE_TOKENS and size:
            parts.append("")
            size = 0
        parts[-1] += piece
        size += tokens.count(piece)
    return [part.strip("\n") for part in parts]


def _pieces(body: str) -> Iterator[str]:
    for paragraph in re.split(r"(?<=\n\n)", body):
        for line in [paragraph] if tokens.count(paragraph) <= PASSAGE_TOKENS else paragraph.splitlines(keepends=True):
            if tokens.count(line) <= PASSAGE_TOKENS:
                yield line
            else:
                yield from textwrap.wrap(line, PASSAGE_TOKENS, replace_whitespace=False, drop_whitespace=False)
