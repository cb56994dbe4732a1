"""The analytic paths' part of a prompt."""

from agent.prompts import tokens
from agent.prompts.evidence import Citation, Evidence, Inquiry
from agent.scope import Kind, plan_scope
from catalog.derived import derived
from catalog.info import PathInfo, SourceInfo
from catalog.search.names import NameIndex
from governance.access import Access


def section(inquiry: Inquiry, budget: int) -> Evidence:
    access = inquiry.access
    named = named_paths(access, inquiry.question, inquiry.source)
    default = None if inquiry.target else default_for(access, inquiry.question, inquiry.source)
    if not (paths := [default] if default else named):
        return Evidence()
    heading = "## Analytic paths that the question names (read these tables)"
    if default:
        heading = "## Default path (where several tables could answer, use this one and say so)"
    owners = {path: source for source in inquiry.sources for path in source.paths}
    return Evidence(
        text="\n".join([heading, *tokens.leading((_line(owners[path], path) for path in paths), budget)]),
        tables=[path.table_id for path in named],
        spare=default.table_id if default else None,
        citations=[Citation(kind="path", title=path.name, link="") for path in named],
    )


def named_paths(access: Access, question: str, source: str) -> list[PathInfo]:
    mentions = _names(access, source).mentions(question)
    return list(dict.fromkeys(path for mention in mentions for path in mention.items))


def default_for(access: Access, question: str, source: str) -> PathInfo | None:
    """Return the default path, if the question names no path or entity and the user chose no other source."""
    if access.default_path is None:
        return None
    home, path = access.default_path
    targeted = named_paths(access, question, source) or plan_scope(access, question, source).kind is not Kind.NONE
    return None if targeted or source not in ("", home.name) else path


@derived(maxsize=128)
def _names(access: Access, source: str) -> NameIndex[PathInfo]:
    paths = (path for name, info in access.sources.items() if source in ("", name) for path in info.paths)
    return NameIndex((name, path) for path in paths for name in (path.name, *path.aliases))


def _line(source: SourceInfo, path: PathInfo) -> str:
    table = source.short_name(source.tables[path.table_id])
    return " ".join(f"- {' / '.join([path.name, *path.aliases])}: {source.name}: {table} {path.description}".split())
