"""What an empty chat offers on a page: questions, and tools that run at a click and need no model."""

from dataclasses import dataclass

from agent import nlq
from agent.page_context.pages import PageContext
from agent.tool_registry import Tier, Tool, offered_for, tools_for
from catalog.search.tables import metrics_by_table
from governance.access import Access
from governance.actors import Actor

MOST, COMMANDS = 6, 3
# A tool's argument -> the context's key.
_KEYS = {"source": "catalog"} | {key: key for key in ("table", "column", "sql", "board_id", "dates", "board_filters")}


@dataclass(frozen=True)
class Command:
    title: str
    tool: str
    arguments: dict[str, str]


def commands_for(actor: Actor, access: Access, context: PageContext) -> list[Command]:
    """The page's tools that only read, if the context gives all that they need."""
    tools = [tool for tool in tools_for(actor) if tool.tier == Tier.RUN and tool.useful(access)]
    commands = (_command(tool, context) for tool in offered_for(context.name, tools))
    return list(filter(None, commands))[:COMMANDS]


def _command(tool: Tool, context: PageContext) -> Command | None:
    given = {name: context.text(key) for name, key in _KEYS.items() if name in tool.schema["properties"]}
    arguments = {name: value for name, value in given.items() if value}
    ready = arguments.keys() >= set(tool.schema.get("required", ()))
    return Command(str(tool.title), tool.name, arguments) if ready else None


def questions_for(access: Access, context: PageContext, language: str, *, source: str, has_model: bool) -> list[str]:
    """The page's own if a model can answer them, then those that have a certified answer."""
    asked = context.page.questions if context.page and has_model else ()
    own = [str(question) for key, question in asked if key in context.values]
    if context.page and not context.source:
        return own
    return [*own, *certified_questions(access, context, language, source)]


def certified_questions(access: Access, context: PageContext, language: str, source: str) -> list[str]:
    if source or not context.source:
        return nlq.suggestions(access, language, source=source)
    # They will be asked of all sources, so each must have one reading among them all.
    listed = metrics_by_table(context.source).get(context.table.id, ()) if context.table else context.source.metrics
    metrics = [each for each in listed if not each.input_only]
    offers = (nlq.about(access, metric.name, language, limit=2) for metric in metrics[:COMMANDS])
    return list(dict.fromkeys(question for offer in offers for question in offer))
