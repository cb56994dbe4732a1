"""What a column is good for, going by its name and type: grouping, adding up, averaging or dating."""

from agent.quickstart.names import Words, meanings, senses
from agent.quickstart.shapes import Shape
from catalog.info import ColumnInfo
from catalog.kinds import DATED, NUMERIC, Kind

STRONG_DATE = 2


def label_of(shape: Shape) -> ColumnInfo | None:
    """Return the column that names each row, unless the rows are people."""
    if shape.noun[-1].sense == "person" or any(_is_of_a_person(words) for words in shape.words.values()):
        return None
    noun = set(meanings(shape.noun))
    for column, words in shape.words.items():
        rest = {*meanings(words)} - noun
        if column.kind is Kind.TEXT and not column.personal_mask and rest <= {"name", "title", "label"}:
            return column
    return None


def _is_of_a_person(words: Words) -> bool:
    said = meanings(words)
    return bool({"birth", "birthday", "gender", "sex", "age", "ssn"} & {*said}) or said == ["last", "name"]


def is_category(column: ColumnInfo, words: Words) -> bool:
    """Only a name that says so makes a category: any other text may be free text, or personal."""
    if column.personal_mask or "private" in senses(words):
        return False
    if column.kind is Kind.BOOLEAN:
        return True
    if len(words) > 1 and words[-1].english in ("name", "code"):
        words = words[:-1]
    if column.kind is Kind.INTEGER:
        return words[-1].english in ("year", "status", "type", "tier", "grade", "level", "priority")
    return column.kind in (Kind.TEXT, Kind.OTHER) and words[-1].sense == "category" and "of" not in meanings(words)


def function_for(column: ColumnInfo, words: Words) -> str:
    """Return SUM, AVG or nothing."""
    if column.kind not in NUMERIC or column.personal_mask or "private" in senses(words):
        return ""
    said = meanings(words)
    if words[0].english == "number" and len(words) > 1 and words[-1].text.endswith("s"):  # number of seats
        return "AVG" if senses(words) & {"level", "relative"} else "SUM"
    if words[-1].sense in ("key", "category", "time") or said[0] in ("is", "has"):
        return ""
    if said[-1] == "price" and {"total", "extended"} & {*said}:
        return "SUM"
    if words[-1].sense == "level":
        return "AVG"
    if not senses(words) & {"amount", "quantity"} or words[-1].sense == "person":
        return ""
    if "relative" in senses(words) or {"rate", "ratio", "percent", "percentage", "balance", "stock", "price"} & {*said}:
        return "AVG"
    if said in (["tax"], ["commission"], ["cost"]):  # as often a rate, or the cost of one, as an amount
        return "AVG"
    counted = words[0].english in ("total", "quantity", "units", "amount", "count")
    return "SUM" if counted or words[-1].sense in ("amount", "quantity") else ""


def holds_levels(shape: Shape, words: Words) -> bool:
    """A snapshot has each figure again for every day, and a product's amounts are those of one unit."""
    priced = shape.noun[-1].english in ("product", "part", "plan", "coupon") and "amount" in senses(words)
    return priced or "repeated" in senses(shape.noun)


def date_of(shape: Shape) -> tuple[ColumnInfo | None, int]:
    """Return the column that says when a row came about, unless two are equally likely, and how sure that is."""
    ranked = [(_date_rank(shape, column, words), column) for column, words in shape.words.items()]
    best = max((rank for rank, _ in ranked), default=0)
    found = [column for rank, column in ranked if rank == best]
    return (found[0], best) if best and len(found) == 1 else (None, 0)


def _date_rank(shape: Shape, column: ColumnInfo, words: Words) -> int:
    # Text may hold a date in any format, but one named like `created_at` is written by a program, in ISO.
    dated = column.kind in DATED or (column.kind is Kind.TEXT and words[-1].english in ("at", "on"))
    if not dated or column.personal_mask or senses(words) & {"aside", "private"}:
        return 0
    event = meanings(tuple(word for word in words if word.sense != "time"))
    if all(any(text.startswith(noun.removesuffix("e")) for noun in meanings(shape.noun)) for text in event):
        return 4 if event else 3
    return STRONG_DATE if "beginning" in senses(words) else 1
