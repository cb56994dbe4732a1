"""Tools for boards."""

from typing import Annotated

import pydantic
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent import nlq
from agent.markdown import as_text
from agent.nlq.lexicon import lexicon_of
from agent.nlq.relative import with_relative_dates
from agent.tool_registry import Findings, Notice, Output, Priority, Tier, ToolContext, tool
from agent.tools.metrics import has_metrics
from catalog.errors import Invalid
from catalog.semantic.requests import Dates
from governance.runtime.links import Link
from governance.workbench.boards import running, services
from governance.workbench.boards.questions import Chosen
from governance.workbench.models.boards import NAME_CHARS, TITLE_CHARS

NONE = "none"


# It looks stored values up, and so holds no transaction. Run again, it finds its tiles on the board.
@tool(
    gettext_lazy("Create a board"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    atomic=False,
    destructive=False,
    useful=has_metrics,
    offered={"board": 2},
)
def create_board(
    context: ToolContext,
    name: Annotated[str, Field(min_length=1, max_length=NAME_CHARS)],
    questions: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=TITLE_CHARS)]],
        Field(min_length=1, max_length=services.MOST_TILES, description='Short, such as "sales by region last week".'),
    ],
) -> Notice:
    """Make a board (dashboard) with a tile for each question about metrics, or add to the user's board of that name."""
    today, queries = timezone.localdate(), {}
    # A question becomes a title that others read. The parser takes one only if every word is part of its query, so
    # a model can put no figure or remark there.
    for question in (" ".join(each.split()) for each in questions):
        found = nlq.certify(context.access, question, today=today, source=context.source, runner=context.metrics())
        if found is None:
            message = _(
                "“%(question)s” is not a question that metrics answer by themselves, so nothing was added. Reword it,"
                " or ask it in chat and pin the answer."
            )
            raise Invalid(message % {"question": question}, code="not_certified")
        queries[question] = with_relative_dates(found.query, [question], today, lexicon_of(context.access, ""))
    with transaction.atomic():
        named = services.owned(context.actor).filter(name=" ".join(name.split())).exclude(name="")
        board = named.first() or services.create(context.actor, name=name)
        titles = set(board.tiles.values_list("title", flat=True))
        for title, query in queries.items():
            if title not in titles:
                services.add_tile(context.actor, board.pk, title=title, query=query)
    return Notice(_("The tiles are on the board “%(name)s”.") % {"name": board.name}, Link.BOARD.to(board.pk))


@tool(
    gettext_lazy("Run a board"),
    Output.ANSWER,
    listed=lambda actor, access: services.visible(actor).exists(),
    offered={"board": 1},
    priority=Priority.LOW,
)
def read_board(
    context: ToolContext,
    board_id: Annotated[int, Field(ge=1)],
    dates: Annotated[str, Field(description="As in the page context.")] = "",
    board_filters: Annotated[str, Field(description="As in the page context.")] = "",
) -> Findings:
    """Get the results of all the tiles of a board, in order."""
    board = services.get(context.actor, board_id)
    filters = [each for each in board_filters.splitlines() if each.strip() and each != NONE]
    chosen = Chosen(_dates(dates) if dates else None, filters if board_filters else None)
    outcomes = running.run_board(context.actor, board, chosen, cancellation=context.cancellation)
    results = [each.result for each in outcomes if each.result]
    titles = [" — ".join([each.title, *each.notes]) for each in outcomes if each.result]
    return Findings(
        value=f"The tables are those of these tiles, in order: {'; '.join(titles)}",
        results=results,
        doubts=[_("Some tiles have no result. The board says why.")] * any(each.error for each in outcomes),
        fingerprint={key: value for result in results for key, value in result.fingerprint.items()},
        level=max((result.level for result in results), default=0),
        report="\n".join(f"{number}. {as_text(title)}" for number, title in enumerate(titles, 1)),
    )


def _dates(text: str) -> Dates:
    """`none`, a relative period, or `2024-01-01..2024-03-31` with either end left out."""
    first, dots, last = text.partition("..")
    period = None if text == NONE else text
    try:
        return Dates.model_validate(
            {"start_date": first or None, "end_date": last or None} if dots else {"period": period}
        )
    except pydantic.ValidationError:
        raise Invalid(_("Give a period such as last month, or dates such as 2024-01-01..2024-03-31.")) from None
