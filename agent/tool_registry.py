"""Tools are declared once, as typed functions. The schema, validation and reference all derive from that."""

import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

import pydantic
from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from agent.llm.budgets import TurnTokens
from agent.models.chat import Citation
from catalog.cancellation import Cancellation
from catalog.errors import Invalid, Refused, StewardError
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.semantic.compiler import Label, own_name
from governance.access import Access, Fingerprint, access_of
from governance.actors import Actor
from governance.gateway import QueryResult, run_query
from governance.gateway.placeholders import Placeholders
from governance.guard import guard
from governance.metrics.queries import MetricRunner
from governance.models import Role

Function = TypeVar("Function", bound=Callable[..., Any])
SQL_TOOL = "run_select_query"  # prompts have a model hand in its SQL as a call of this tool


class Tier(IntEnum):
    RUN = 1  # runs at once
    CONFIRM = 2  # runs only once its asker has confirmed
    PLAN = 3  # never runs: a person does it on a page


class Output(Enum):
    """What a tool gives. It decides whether a turn's SQL is cached, and what lowers the answer's confidence."""

    QUERY = auto()  # the result of one query, whose SQL is the whole answer and so may be cached
    ANSWER = auto()  # an answer from the data that holds more than running its SQL again would give
    VALUES = auto()  # a look at stored values, on the way to an answer
    CATALOG = auto()  # nothing but the catalog. After any other call, SQL may depend on who asked or on what was read.
    DOCUMENT_HITS = auto()  # where to read. An answer that then reads no document gets a caveat.
    DOCUMENT = auto()
    OTHER = auto()  # Steward's own records, a change or a plan. The turn is not cached.


class Offer(StrEnum):
    """The questions for which a model is offered a tool, whether or not their words match its description."""

    DATA = auto()  # those about the data, which get these tools and no others
    ALWAYS = auto()  # all the rest
    TARGETS = auto()  # those that name entities: the scope plan tells the model to call it
    EXPLANATIONS = auto()  # those that ask how to do something, or what it means


class Priority(IntEnum):
    """Orders the tools in menus and for a model. If its context cannot hold them all, the last are left out."""

    HIGH = auto()
    NORMAL = auto()
    LOW = auto()
    LOWEST = auto()


@dataclass(frozen=True)
class ToolContext:
    """What the runtime gives a tool. The model sets none of it."""

    actor: Actor
    access: Access
    source: str = ""  # the one that the user chose to ask, if any
    cancellation: Cancellation = field(default_factory=Cancellation)
    placeholders: Placeholders | None = None  # those that a model may have put into its arguments
    ceiling: int = Level.RESTRICTED  # curated text above it is not for whoever reads the output
    question: str = ""  # the user's message as they wrote it, unless it may lean on earlier ones
    tokens: TurnTokens = field(default_factory=TurnTokens)

    def sources(self, name: str | None) -> list[SourceInfo]:
        """Return the named source, or else the chosen one, or else all, as the user knows them."""
        if name := name or self.source:
            self.access.policy(name)
            return [self.access.sources[name]]
        return list(self.access.sources.values())

    def metrics(self, label: Label = own_name) -> MetricRunner:
        return MetricRunner(self.actor, self.access, self.cancellation, self.placeholders, label)

    def run_query(self, source: str, sql: str) -> QueryResult:
        return run_query(self.actor, source, sql, cancellation=self.cancellation, placeholders=self.placeholders)


@dataclass(frozen=True)
class Notice:
    """What a tool that changes something has done, as a sentence for the user."""

    text: str
    link: str = ""


@dataclass(frozen=True)
class Plan:
    """All that a tier 3 tool gives: what a person would do, and the page where they do it."""

    steps: list[str]
    link: str


@dataclass(frozen=True)
class Findings:
    """For a tool that gives more than one thing. Stored values go in `results` only, where they are governed."""

    value: Any = None  # JSON values
    results: Sequence[QueryResult] = ()
    citations: Sequence[Citation] = ()
    caveats: Sequence[str] = ()
    fingerprint: Fingerprint = field(default_factory=dict)  # of the curated things that `value` quotes
    level: int = Level.PUBLIC  # and their highest security level
    report: str = ""  # Markdown that the runtime shows the user, whatever the model goes on to say
    doubts: Sequence[str] = ()  # caveats that lower the answer's confidence
    reading: dict[str, Any] = field(default_factory=dict)  # if a user ran the tool: the query that a follow-up refines


@dataclass(frozen=True, eq=False)
class Tool:
    """`function` returns JSON values, a `QueryResult` (shown as a table), `Findings`, a `Notice` or a `Plan`."""

    function: Callable[..., Any]
    title: StrOrPromise  # what a person reads in the menu and on the card
    output: Output
    tier: Tier = Tier.RUN
    role: Role = Role.USER
    # A tier 2 tool commits together with the record that it ran. One that waits on a source cannot hold a transaction,
    # and so must be safe to repeat.
    atomic: bool = True
    destructive: bool = True  # of a tier 2 tool: it may overwrite or delete something, and does not only add
    # Whether to offer it at all, to a model or in a list, given what this user can see.
    useful: Callable[[Access], bool] = field(default=lambda access: True)
    # Whether the "/" menu and MCP list it for this user. A model may still call it, to tell them whom to ask.
    listed: Callable[[Actor, Access], bool] = field(default=lambda actor, access: True)
    for_models: bool = True  # Steward's own; stewards run the diagnostic tools by name
    # An `Offer` or a page's name -> its place, from 1, among the tools that are offered for that.
    offered: Mapping[str, int] = field(default_factory=dict)
    priority: Priority = Priority.NORMAL

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def titles(self) -> str:
        """Its title in every language, for searching."""
        titles = []
        for language, _name in settings.LANGUAGES:
            with translation.override(language):
                titles.append(str(self.title))
        return " ".join(dict.fromkeys(titles))

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def _request(self) -> Any:
        """A tool whose arguments a model already declares takes that model, as `request`."""
        return get_type_hints(self.function).get("request")

    @cached_property
    def _arguments(self) -> type[pydantic.BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        _context, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            f"{p.name}_": (hints[p.name], ... if p.default is p.empty else p.default) for p in parameters
        }
        # The underscore keeps an argument such as `schema` apart from pydantic's own attributes.
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, alias_generator=lambda name: name[:-1])
        return pydantic.create_model(self.name, __config__=config, **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """For models and forms. Not every provider reads choices, so each argument has only its first type."""
        return self._schema(choices=False)

    @cached_property
    def full_schema(self) -> dict[str, Any]:
        """For clients that validate their arguments against it."""
        return self._schema(choices=True)

    def _schema(self, *, choices: bool) -> dict[str, Any]:
        schema = (self._request or self._arguments).model_json_schema()
        del schema["title"]
        named = schema.pop("$defs", {})
        return schema | {"properties": {k: _plain(field, named, choices) for k, field in schema["properties"].items()}}

    def validate(self, arguments: Mapping[str, Any] | str) -> dict[str, Any]:
        try:
            given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
            # Models send null for an argument that they mean to leave out.
            present = {k: v for k, v in given.items() if v is not None} if isinstance(given, Mapping) else given
            if self._request:
                return {"request": self._request.model_validate_json(json.dumps(present))}
            return {name[:-1]: value for name, value in self._arguments.model_validate_json(json.dumps(present))}
        except pydantic.ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'arguments'}: {e['msg']}" for e in error.errors())
        except (ValueError, RecursionError):
            faults = _("they are not valid JSON")
        message = _("The arguments of %(tool)s are wrong: %(faults)s")
        raise Invalid(message % {"tool": self.name, "faults": faults}, code="invalid_arguments")


def _plain(field: dict[str, Any], named: dict[str, Any], choices: bool) -> dict[str, Any]:
    """Drop what only costs tokens. Not every provider reads references."""
    options = [option for option in field.get("anyOf", []) if option != {"type": "null"}]
    if choices and len(options) > 1:
        field = field | {"anyOf": [_plain(option, named, choices) for option in options]}
    elif options:
        field = options[0] | {key: value for key, value in field.items() if key != "anyOf"}
    if "$ref" in field:
        field = named[field.pop("$ref").rpartition("/")[2]] | field
    if "items" in field:
        field["items"] = _plain(field["items"], named, choices)
    return {key: value for key, value in field.items() if key != "title" and value is not None}


TOOLS: dict[str, Tool] = {}


def tool(
    title: StrOrPromise,
    output: Output,
    *,
    tier: Tier = Tier.RUN,
    role: Role = Role.USER,
    atomic: bool = True,
    destructive: bool = True,
    useful: Callable[[Access], bool] = lambda access: True,
    listed: Callable[[Actor, Access], bool] = lambda actor, access: True,
    for_models: bool = True,
    offered: Mapping[str, int] | None = None,
    priority: Priority = Priority.NORMAL,
) -> Callable[[Function], Function]:
    """Register a function whose first parameter is a `ToolContext`. Its docstring is what the model reads."""

    def register(function: Function) -> Function:
        if function.__name__ in TOOLS:
            raise ValueError(f"Two tools are named {function.__name__}.")
        if tier != Tier.RUN and output is not Output.OTHER:
            raise ValueError(f"{function.__name__} does not run at once, so its output must be Output.OTHER.")
        TOOLS[function.__name__] = Tool(
            function,
            title,
            output,
            tier,
            role,
            atomic,
            destructive,
            useful,
            listed,
            for_models,
            offered or {},
            priority,
        )
        return function

    return register


def tools_for(actor: Actor) -> list[Tool]:
    return by_priority(candidate for candidate in TOOLS.values() if actor.has_role(candidate.role))


def listed_tools(actor: Actor) -> list[Tool]:
    """Those of the user's role that they have something to use on. The others can still be called by name."""
    access = access_of(actor)
    return [each for each in tools_for(actor) if each.useful(access) and each.listed(actor, access)]


def by_priority(tools: Iterable[Tool]) -> list[Tool]:
    return sorted(tools, key=lambda each: (each.offered.get(Offer.ALWAYS, math.inf), each.priority, each.name))


def offered_for(occasion: str, tools: Iterable[Tool]) -> list[Tool]:
    """Return those for an `Offer` or a page, the most wanted first."""
    return sorted((each for each in tools if occasion in each.offered), key=lambda each: each.offered[occasion])


def tools_giving(*outputs: Output) -> set[str]:
    """Return names, as stored calls hold them."""
    return {name for name, each in TOOLS.items() if each.output in outputs}


def find_tool(actor: Actor, name: str) -> Tool:
    """A tool of another role looks like one that does not exist."""
    if name not in TOOLS or not actor.has_role(TOOLS[name].role):
        raise Refused(_("No tool named %(name)s is available to you.") % {"name": name[:100]}, code="unknown_tool")
    return TOOLS[name]


class AmbiguousSource(Invalid):
    code = "ambiguous_source"

    def __init__(self, sources: list[str]) -> None:
        message = _("Several sources have these tables. Name one of them: %(sources)s.")
        super().__init__(message % {"sources": ", ".join(sources)})
        self.sources = sources


def source_of(context: ToolContext, sql: str) -> str:
    """Return the one source that the SQL can mean. Where several have its tables, guessing could be wrong."""
    names = [source.name for source in context.sources(None)]
    fitting: dict[str, frozenset[int]] = {}
    for name in names if len(names) > 1 else []:
        try:
            tables = guard(sql, context.access.policy(name)).tables
        except StewardError:
            continue
        if not tables:
            return name
        if not any(tables == read for read in fitting.values()):  # a small upload is in its source and among the marts
            fitting[name] = tables
    if len(fitting) > 1:
        raise AmbiguousSource(list(fitting))
    if fitting:
        return next(iter(fitting))
    # None takes it. The gateway refuses and audits it, for the source whose tables it mentions most.
    words = sql.casefold()
    sources = context.access.sources
    return max(
        names, key=lambda name: sum(t.name.casefold() in words for t in sources[name].tables.values()), default=""
    )
