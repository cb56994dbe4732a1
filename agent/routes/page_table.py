"""Answers "what is this table?" from the catalog, when the user's page names a table and no model is connected."""

import re

from django.utils.translation import gettext as _

from agent.journal.writer import Journal
from agent.markdown import as_text
from agent.models import Turn
from agent.page_context import read_context
from agent.page_context.suggestions import certified_questions
from agent.tool_registry import ToolContext
from agent.tools.catalog import get_columns
from agent.tools.listings import listing
from catalog.fields import Level

# It must point at the page, and have no other words than these: "what is this table's revenue?" wants a figure.
_POINTING = re.compile(r"\b(?:this|here|the table)\b|테이블|여기|이거|이게|이건|이\s?표")
_DESCRIBING = re.compile(
    r"(?:\b(?:what(?:'s|’s|s)?|which|is|are|in|inside|of|for|about|does|do|this|the|here|table|view|data|kind|columns?"
    r"|fields?|holds?|contains?|stores?|stored|have|has|mean|used|describe|explain|tell|show|list|me|please|can|you)\b"
    r"|테이블|데이터|컬럼|칼럼|필드|구조|내용|용도|여기|무엇|무슨|어떤|어떻게|설명|소개|알려|보여|들어|담겨|담고|대해서?|대한|주세요"
    r"|[이거게건표뭐뭔좀해줘야예에요은는을를가의인지있어나돼되죠니까입]|[\W_])++",
    re.IGNORECASE,
)


def describe_page_table(context: ToolContext, journal: Journal) -> bool:
    turn = journal.turn
    if not (_POINTING.search(turn.message.lower()) and _DESCRIBING.fullmatch(turn.message)):
        return False
    page = read_context(context.access, turn.context)
    if not (page.source and page.table):
        return False
    name = page.source.short_name(page.table)
    listed = get_columns(context, name, page.source.name)
    # The side panel is narrow, so what a column means comes right after its name.
    columns = [{"column": each["column"], "description": each["description"], **each} for each in listed]
    rows, fingerprint = [list(column.values()) for column in columns], context.access.catalog_fingerprint
    journal.result(listing(context, list(columns[0]), rows, levels=[Level.RESTRICTED], fingerprint=fingerprint))
    names = {"table": as_text(name), "source": as_text(page.source.name)}
    journal.paragraph(_("**%(table)s** is a table of %(source)s. The columns that you can see are below.") % names)
    if page.table.description:
        journal.paragraph(as_text(page.table.description))
    questions = certified_questions(context.access, page, turn.language, turn.source)
    journal.conclude(Turn.Confidence.HIGH, route=Turn.Route.NONE, suggestions=questions)
    return True
