"""The pages that one user may read, the search over them, and which questions ask for a definition or a how-to."""

import logging
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.utils.translation import gettext as _

from agent.documents.bilingual import with_english
from agent.documents.pages import Page, Passage
from catalog.errors import NotFound
from catalog.fields import Level
from catalog.info import DocumentInfo, derived
from catalog.search import Hit, Index
from catalog.text.normalize import SUBJECT_PARTICLE, fold
from governance.access import Access
from governance.access.clearance import may_send
from governance.runtime.links import Link

logger = logging.getLogger(__name__)
_RELATIVE_LINK = re.compile(r"\]\((?:([\w-]+)\.md|(images/[\w.-]+))?(#[\w-]+)?\)")


class Library:
    def __init__(self, pages: Iterable[Page]) -> None:
        self.pages = {page.slug: page for page in pages}

    def page(self, slug: str) -> Page:
        """A document is found by the id that begins its slug, so links outlive a change of title."""
        slug = slug.strip().removeprefix(f"{Link.DOCUMENT.to()}/").removesuffix(".md")
        same_id = (
            page for page in self.pages.values() if page.document and str(page.document.id) == slug.split("-")[0]
        )
        if page := self.pages.get(slug) or next(same_id, None):
            return page
        message = _("No document named %(slug)s is available to you. Search the documents for it.")
        raise NotFound(message % {"slug": slug[:100]}, code="unknown_document")

    def passages(self, query: str) -> list[Hit[Passage]]:
        return self._index.search(with_english(query))

    def search(self, query: str) -> list[Hit[Passage]]:
        """Return the best passage of each page that matches, best first."""
        best: dict[Page, Hit[Passage]] = {}
        for hit in self.passages(query):
            best.setdefault(hit.item.page, hit)
        return list(best.values())

    @cached_property
    def _index(self) -> Index[Passage]:
        texts = {passage: searchable(passage) for page in self.pages.values() for passage in page.passages}
        return Index(texts, vectors=False)


def searchable(passage: Passage) -> str:
    """Its own heading counts three times."""
    page = passage.page
    opening = page.document.description if page.document and passage is page.passages[0] else ""
    return "\n".join([page.title, opening, *passage.headings, *passage.headings[-1:] * 2, passage.text])


def library_of(access: Access, ceiling: int = Level.RESTRICTED) -> Library:
    return _library(tuple(document for document in access.documents if may_send(ceiling, document.level)), _manual())


@derived(maxsize=32)
def _library(documents: tuple[DocumentInfo, ...], manual: tuple[Page, ...]) -> Library:
    return Library([*map(_page, documents), *manual])


@derived(maxsize=10_000)
def _page(document: DocumentInfo) -> Page:
    return Page(document.slug, document.text, document)


def _manual() -> tuple[Page, ...]:
    try:
        return _read_manual(settings.STEWARD_MANUAL)
    except (OSError, UnicodeError) as error:
        logger.warning("The manual cannot be read, so it is left out: %s", error)
        return ()


@lru_cache(maxsize=1)
def _read_manual(folder: Path) -> tuple[Page, ...]:
    files = sorted(file for file in folder.iterdir() if file.suffix == ".md")
    return tuple(Page(file.stem, _with_paths(file.read_text(encoding="utf-8"), file.stem)) for file in files)


def _with_paths(text: str, slug: str) -> str:
    """Links between the files become links between the pages, which also work where a passage is quoted."""
    root = Link.DOCUMENT.to()
    return _RELATIVE_LINK.sub(lambda link: f"]({root}/{link[1] or link[2] or slug}{link[3] or ''})", text)


LONGEST = 200  # characters; more is no simple look-up

_MEANING = [
    r"what(?:'s| is) the (?:meaning|definition) of (.+)",
    r"what (?:does|do) (.+) (?:mean|stand for)",
    r"(?:what(?:'s| is| are)|define|explain|(?:meaning|definition) of) (.+)",
    rf"(.+?)(?:의|{SUBJECT_PARTICLE})? ?(?:(?:무슨|어떤) )?(?:뜻|의미|정의)(?:[이가은는을를]\w*)?"
    r"(?: ?(?:뭐|무엇|알려)[\w ]*|\w{0,3})",
    r"(.+?) ?(?:뭐(?:야|예요|에요|지|니|냐|죠|임|라고요?)?|뭔(?:가요|데|지[\w ]*)|뭡니까|무엇[\w ]*)",
    r"(.+?이?란)",
]
_HOW_TO = [
    r"(?:how|where) (?:do|can|should|would) (?:i|we|you|one) (.+)",
    r"how to (.+)",
    r"how (?:does|do) (.+) work",
    r"(.+) ?어떻게 ?(?!\s|돼|되|됐|됩)(.*)",  # 어떻게 돼 asks for a figure
    r"(.+?) ?(?:방법|하는 ?법|하려면|는 법)[\w ]*",
    r"(.+) 어디서 (.+)",
]


class Asked(NamedTuple):
    how_to: bool
    subject: str


def asked(message: str) -> Asked | None:
    text = fold(message).replace("’", "'").rstrip("?!.~ ")
    for pattern in [*_HOW_TO, *_MEANING] if len(text) <= LONGEST else ():
        if found := re.fullmatch(pattern, text):
            return Asked(pattern in _HOW_TO, " ".join(found.groups()).strip())
    return None
