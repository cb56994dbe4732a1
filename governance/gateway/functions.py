"""Looks up a source's functions, suggests one in place of an unknown name, and checks those that admins allow."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.engines import ENGINES, dialect_of, engine_for
from catalog.engines.base import Builtin
from catalog.errors import Refused, StewardError
from catalog.info import SourceInfo, derived
from catalog.models import Source
from governance.guard.checks import FunctionRefused

NEAR_NAMES = 4
_OTHER_DIALECTS = ("mysql", "tsql", "oracle", "postgres", "duckdb", "sqlite")
_NAME = re.compile(r"\w{1,64}")
_OUTER_CALL = re.compile(r"^(?!cast\b)\w+|\b(?!cast\b)\w+(?=\()")


@dataclass(frozen=True)
class Function:
    name: str
    allowed: bool
    signatures: list[str]
    category: str
    link: str


def find_function(source: SourceInfo, name: str) -> Function | None:
    """One that the source's owner made looks like one that does not exist, unless an admin has allowed it."""
    for own in source.functions:
        if name.lower() in (own.lower(), own.lower().rpartition(".")[2]):
            return Function(own, True, [f"{own}(...)"], "source", "")
    name, dialect = name.lower(), dialect_of(source)
    manual = ENGINES[source.engine].manual
    overloads = [(each.kind, each.signature) for each in _builtins(source).get(name, [])]
    if name in manual.forms:
        overloads.insert(0, ("form", manual.forms[name]))
    elif name in dialect.session_words:
        overloads = [("form", name.upper())]
    if not overloads:
        return None
    allowed = name in _working(source)
    # The manual's patterns sort only what computes: pg_read_file(text) is no text function.
    category, link = manual.page(f"{kind} {signature}" for kind, signature in overloads if allowed)
    return Function(name, allowed, list(dict.fromkeys(signature for _kind, signature in overloads)), category, link)


def near_names(source: SourceInfo, name: str) -> list[str]:
    """Return functions that work on this source: the same idea under its dialect's name, or else like spellings."""
    name = name.lower()
    bare = name.rpartition(".")[2].strip('"`[] ')
    if not _NAME.fullmatch(bare):
        return []
    working = (_working(source) | {*source.functions}) - {name}
    own = [each for each in source.functions if each.lower().rpartition(".")[2] == bare]
    same = [
        other
        for other in dict.fromkeys([*own, bare, *_translations(bare, dialect_of(source).name)])
        if other in working
    ]
    return same[:NEAR_NAMES] or difflib.get_close_matches(bare, working, NEAR_NAMES, cutoff=0.75)


@contextmanager
def suggesting(source: SourceInfo) -> Iterator[None]:
    """Add near names to the guard's refusal of a function. The guard itself never asks an engine anything."""
    try:
        yield
    except FunctionRefused as error:
        near = []
        with suppress(StewardError):  # the refusal stands, though the source is down
            near = near_names(source, error.function)
        if not near:
            raise
        advice = _("Similar functions that work here: %(names)s.") % {"names": ", ".join(near)}
        raise Refused(f"{error.message} {advice}", code=error.code) from None


@derived(maxsize=16)
def _builtins(source: SourceInfo) -> Mapping[str, list[Builtin]]:
    named = defaultdict(list)
    for builtin in sorted(engine_for(source.url).builtins(), key=lambda each: (len(each.signature), each.signature)):
        named[builtin.name.lower()].append(builtin)
    return dict(named)


def _working(source: SourceInfo) -> set[str]:
    dialect = dialect_of(source)
    return (_builtins(source).keys() & dialect.functions) | ENGINES[source.engine].manual.forms.keys()


@lru_cache(maxsize=256)
def _translations(name: str, target: str) -> tuple[str, ...]:
    """Return the outermost function of what sqlglot writes in `target` for a call of this name in other dialects."""
    found = []
    for dialect in map(sqlglot.Dialect.get_or_raise, _OTHER_DIALECTS):
        if name.upper() not in dialect.parser_class.FUNCTIONS.keys() | dialect.parser_class.FUNCTION_PARSERS.keys():
            continue
        for arguments in ("a, b", "a", "a, b, c", ""):
            # Given arguments of the wrong number or kind, sqlglot's builders raise errors of any class.
            with suppress(Exception):
                call = sqlglot.parse_one(f"{name}({arguments})", read=dialect)
                written = call.sql(target, unsupported_level=sqlglot.ErrorLevel.IGNORE)
                found += _OUTER_CALL.findall(written.lower())[:1]
                break
    return tuple(found)


NAME = re.compile(r"(?:[\w$-]+\.){0,2}[\w$]+")


def check_allowed_functions(source: Source) -> None:
    """Raise `ValidationError`. It asks the source about names that are new, so call it outside any transaction."""
    stored = Source.objects.filter(pk=source.pk, engine=source.engine).values_list("functions", flat=True).first() or []
    names = Source._meta.get_field("functions").clean(source.functions, source)
    if not (added := [name for name in names if name not in stored]) or not source.url:
        return
    dialect = ENGINES[source.engine].dialect
    if dialect.system_schemas is None:
        raise _invalid(_("Functions cannot be allowed on %(engine)s.") % {"engine": ENGINES[source.engine].label})
    try:
        builtins = {each.name.lower() for each in engine_for(source.url).builtins()} | dialect.functions
    except StewardError as error:
        raise _invalid(error.message) from error
    for name in added:
        if not NAME.fullmatch(name):
            message = _("Write %(name)s as function or schema.function, without quotes, arguments or wildcards.")
            raise _invalid(message % {"name": name})
        *schema, bare = name.lower().split(".")
        # Some built-ins read files or run SQL that is given as text, which no grant could restrict.
        if bare in builtins or not dialect.system_schemas.isdisjoint(schema):
            message = _("%(name)s is the engine's own, or has a built-in's name. List only the source's own functions.")
            raise _invalid(message % {"name": name})


def _invalid(message: str) -> ValidationError:
    return ValidationError({"functions": message})
