"""Finds the approved examples that a proposed one repeats or contradicts."""

import re
from collections.abc import Iterator

import sqlglot
from django.utils.translation import gettext as _
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from catalog.derived import derived
from catalog.info import TermInfo
from fewshot.library import ExampleInfo, examples_of
from fewshot.models import Example
from fewshot.sameness import normalise
from fewshot.showing import Why, show
from governance import curation
from governance.access import access_of
from governance.actors import Actor
from governance.guard.dialects import dialect_of

# Only what cannot change the meaning. Any other word, and the order of the words, can.
_COURTESY = re.compile(
    r"^(?:(?:please|can you|could you|show|list|tell|give|get|find|me|us|what's|what|is|are)\b[ ,]*)+"
    r"|\b(?:the|please)\b|,(?!\d)"
    r"|[은는이가을를]?(?:좀)?(?:(?:알려|보여|구해)(?:줘|주세요)|(?:얼마|뭐|무엇)(?:야|예요|인가요|입니까))(?=\0|$)"
    r"|[은는](?=\0|$)"
)


def clashes(reviewer: Actor, example: ExampleInfo) -> Iterator[str]:
    """Yield a warning for each, among those that the reviewer may see."""
    access = access_of(reviewer)
    curated = set(curation.visible(reviewer, Example).filter(source=example.source.id).values_list("pk", flat=True))
    question, sql = _gist(example.question, access.terms), _meaning(example)
    for other in examples_of(example.source).values():
        if other.id == example.id or other.state != Example.State.APPROVED or other.id not in curated:
            continue
        asks_same, runs_same = _gist(other.question, access.terms) == question, _meaning(other) == sql
        if not (asks_same or runs_same) or show(access, other, list(other.entities)) == Why.HIDDEN:
            continue
        if not runs_same:
            sentence = _("Contradiction: the approved example “%(question)s” asks the same, with other SQL.")
        elif asks_same:
            sentence = _("Duplicate: the approved example “%(question)s” asks the same, with the same SQL.")
        else:
            sentence = _("Duplicate: the approved example “%(question)s” has the same SQL, under another wording.")
        yield sentence % {"question": other.question}


def _gist(question: str, terms: tuple[TermInfo, ...]) -> list[str]:
    text, *values = normalise(question, terms).split("\0")
    return [*_COURTESY.sub(" ", text).split(), *(" ".join(value.split()) for value in values)]


@derived(maxsize=4096)
def _meaning(example: ExampleInfo) -> str:
    """Its SQL, whatever its layout, case, quoting and aliases, and the order of its conditions."""
    source, dialect = example.source, dialect_of(example.source).name
    schema: dict[str, dict[str, dict[str, str]]] = {}
    for table in (source.tables[pk] for pk in example.reading.columns):
        columns = {exp.to_identifier(name, quoted=True).sql(dialect): "text" for name in table.column_named}
        schema.setdefault(f'"{table.schema}"', {})[exp.to_identifier(table.name, quoted=True).sql(dialect)] = columns
    try:
        tree = sqlglot.parse_one(example.reading.text, dialect)
        tree = qualify(tree, dialect, db=source.default_schema, schema=dict(schema), canonicalize_table_aliases=True)
        if isinstance(tree, exp.Select):
            _drop_output_names(tree)
        for node in reversed(list(tree.find_all(exp.And, exp.Or, exp.EQ, exp.NEQ, exp.Join))):
            _put_in_order(node)
        return tree.sql(dialect)
    except SqlglotError:  # the guard reads more than sqlglot can qualify
        return " ".join(example.reading.text.split())


def _drop_output_names(select: exp.Select) -> None:
    outputs = {each.alias_or_name: each.unalias() for each in select.selects}
    for ordered in select.args["order"].expressions if select.args.get("order") else ():
        if isinstance(key := ordered.this, exp.Column) and not key.table and key.name in outputs:
            key.replace(outputs[key.name].copy())
    select.set("expressions", [each.unalias() for each in select.selects])


def _put_in_order(node: exp.Expr) -> None:
    if isinstance(node, exp.Join):
        if node.kind in ("INNER", "OUTER"):  # both go without saying
            node.set("kind", None)
    elif isinstance(node, exp.And | exp.Or):
        combine = exp.and_ if isinstance(node, exp.And) else exp.or_
        node.replace(combine(*sorted(node.flatten(), key=lambda each: each.sql())))
    else:
        first, second = sorted([node.this, node.expression], key=lambda each: each.sql())
        node.set("this", first)
        node.set("expression", second)
