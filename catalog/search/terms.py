"""Finds the glossary terms that a question names, or may mean."""

from catalog.info import TermInfo, derived
from catalog.search.index import Index
from catalog.search.names import NameIndex


class TermSearch:
    def __init__(self, terms: tuple[TermInfo, ...]) -> None:
        self.names = NameIndex((name, term) for term in terms for name in (term.name, *term.synonyms))
        self.index = Index({term: " ".join([term.name, *term.synonyms, term.definition]) for term in terms})

    def named_in(self, question: str) -> list[TermInfo]:
        return list(dict.fromkeys(term for mention in self.names.mentions(question) for term in mention.items))

    def matches(self, query: str) -> list[TermInfo]:
        return [hit.item for hit in self.index.search(query) if hit.related]


@derived(maxsize=64)
def term_search(terms: tuple[TermInfo, ...]) -> TermSearch:
    return TermSearch(terms)
