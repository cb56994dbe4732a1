"""Reads the figures in Korean or English text, each with the precision to which it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from catalog.text.normalize import MONTH_NAME, plain_forms

MONTH = f"{MONTH_NAME}|sept"
SLACK = Decimal("0.005")  # the share by which a value may be on the wrong side of "over" or "nearly", through rounding

_KOREAN_GROUPS = {"조": 10**12, "억": 10**8, "만": 10**4}
_KOREAN_DIGITS = {"천": 1000, "백": 100, "십": 10}
_SCALES = {
    "hundred": 2,
    "k": 3,
    "thousand": 3,
    "m": 6,
    "mn": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "trillion": 12,
}
_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_LARGE = "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = dict(zip(f"{_SMALL} {_LARGE}".split(), [*range(1, 20), *range(20, 100, 10)], strict=True))

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_UNIT = "[천백십]?[조억만]|[천백십]"
# After a space, a unit has to be told from the first syllable of a word, as in "3 조건" and "4 만큼".
_COUNTED = "[원명건개대회여을를이은의에]|달러|으로|입니|가량|정도"
_SPACED_UNIT = (
    rf"(?:[천백십][ ](?=[조억만](?:{_COUNTED}|[^가-힣]|$)))?(?:{_UNIT})|[ ](?:{_UNIT})(?={_COUNTED}|[^가-힣]|$)"
)
_KOREAN_PART = f"(?:{_NUMBER})(?:{_SPACED_UNIT})"
_PERCENT = r" ?(?:%|퍼센트|프로(?![젝그모필])|per ?cent)"
NUMBER_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_FIGURE = re.compile(
    rf"""(?<![\d_])(?:(?<![a-z])|(?<=usd)|(?<=krw)|(?<=eur))(?:
        (?P<korean>(?:{_KOREAN_PART}\ ?)*{_KOREAN_PART}(?:\ ?(?:\d,)?\d{{1,4}}(?=\ ?[원명건개]))?)
      | (?P<number>(?:{_NUMBER})(?:e[+-]?\d{{1,3}})?)(?:\ ?(?P<scale>{"|".join(_SCALES)})(?![a-z]))?
      | (?P<words>(?:{NUMBER_WORD})(?:[ -](?:{NUMBER_WORD}))?)
        (?:\ (?P<word_scale>hundred|thousand|[mb]illion)|(?=\ per\ ?cent))
    )(?P<percent>{_PERCENT.replace(" ", "[ ]")})?(?P<rank>st\b|nd\b|rd\b|th\b|\ ?위|\ ?번째|\ ?등)?""",
    re.VERBOSE,
)
_NOT_FIGURES = re.compile(
    rf"""^\W*\d{{1,2}}[.)](?!\d)                                       # a list's numbering
      | \]\([^)\s]*\)                                                  # a link's address
      | (?:19|20)\d\d(?:-\d\d(?!\d)|[./]\ ?\d\d?[./]\ ?\d\d?)(?:-\d\d)?  # dates and times
      | (?<![\d,.])\d\ decimal | 소수점?\ ?(?:이하\ ?|아래\ ?)?\d              # how it was rounded
      | t?\d\d?:\d\d(?::\d\d)?
      | (?:19|20)\d\d\ ?년 | (?<![\d,.])(?:1[0-2]|0?[1-9])\ ?월(?:\ ?\d\d?\ ?일(?:\ ?(?:부터|[~-])\ ?\d\d?\ ?일)?)?
      | (?<![\d,.])[1-4]\ ?분기 | \b[qh][1-4]\ (?:19|20)\d\d\b
      | \b(?:{MONTH})\.?(?:\ \d\d?(?:st|nd|rd|th)?(?:[-–]\d\d?)?(?![\d%]|[.,]\d)\b,?)?(?:\ (?:19|20)\d\d(?![\d.,]\d))?\b
      | (?<![\d,.])\d\d?(?:st|nd|rd|th)?\ (?:{MONTH})\b(?:\ (?:19|20)\d\d)?""",
    re.VERBOSE,
)
_HEDGE = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|under|약|대략|거의|(?<!\w)~)\W*$")
_CEILING = re.compile(r"(?:\b(?:nearly|almost|under)|거의)\W*$")
_FLOOR = re.compile(r"\b(?:over|above|more than|at least|exceed(?:s|ed|ing)?)\W*$")
_FLOOR_AFTER = re.compile(r" ?[가-힣]{0,3} ?(?:넘|이상|초과|보다 많)|\+| or more")
_RANK = re.compile(r"(?:#|\bno\. ?|\b(?:top|bottom|rank)[ -]|[상하]위 ?|^\| ?)$")  # the last is a table's first cell
_END = re.compile(rf"(?:\b(top|bottom)[ -]|(상위|하위) ?)(\d{{1,3}}|{NUMBER_WORD})(?![a-z\d%])")
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_PLACE = re.compile(rf"\b({'|'.join(_ORDINALS)})(?=(?: (?:and|to) \w+)?[ -]place)")
_RANGE = re.compile(rf"(?<![\d.,-])({_NUMBER})([-–]| ?~ ?)({_NUMBER})(%|{_UNIT}| ?(?:{'|'.join(_SCALES)})(?![a-z]))")
_DAYS = re.compile(rf"\b({MONTH}) (\d\d?)(?: and | to |[-–])(\d\d?)(?=[.,)]?(?: ?$)|[,)] )")
_MONTH_RANGE = re.compile(r"(?<![\d,.])(\d\d?) ?[~–-] ?(\d\d?) ?(월|분기)")
_SINO = "일이삼사오육칠팔구"
_SINO_AMOUNT = re.compile(
    rf"(?<![가-힣\d])(?!이조|사조|구조|일조)(?:[{_SINO}][십백천]?[만억조]? ?)+(?<=[십백천만억조 ])(?= ?[원명건])"
)
_MONEY_BEFORE, _MONEY_AFTER = re.compile(r"[$€£¥₩]$"), re.compile(r" ?(?:원|달러|won\b|dollars?\b)")
_NAMED_UNIT = re.compile(
    r"(?:^|[\W_])(?:(?P<english>k|thousand|m|mn|mm|million|bn|billion|trillion)s?(?:$|\)|[ _](?:usd|krw|eur|won)\b)"
    rf"|(?P<alone>{_UNIT})\)?$)|(?P<korean>{_UNIT}) ?(?:원|명|건|개|달러)(?![가-힣])"
)


@dataclass(frozen=True)
class Figure:
    value: Decimal  # without its sign: "fell by 30" and "-30" are one figure
    step: Decimal  # the size of its last significant digit
    percent: bool = False
    rank: bool = False  # "3rd", "3위", "#3", "top 3"
    abridged: bool = False  # "1억 961만" and "1.2M" are as often cut short as rounded
    floor: bool = False  # "over 500"
    money: bool = False  # it stands directly beside its currency, outside a table's row
    like_year: bool = False  # four bare digits
    start: int = 0
    end: int = 0
    ceiling: bool = False  # "nearly 500"

    def states(self, exact: Decimal) -> bool:
        over = abs(exact) - self.value
        if (self.floor and -over > self.value * SLACK) or (self.ceiling and over > self.value * SLACK):
            return False
        return abs(over) <= self.step / 2 or (self.abridged and 0 <= over < self.step)


def plain(text: str) -> str:
    """Without Markdown's escapes and emphasis, which can stand between a number and its unit."""
    return " ".join(re.sub(r"[\\*`]|(?<![^\W_])_+|_+(?![^\W_])", "", plain_forms(text)).casefold().split())


def spelt_out(text: str) -> str:
    """With what a range says once said twice: "88-110m" is 88m to 110m, and "july 13 and 15" has two days of July."""

    def both(found: re.Match[str]) -> str:
        low, high = (Decimal(found[at].replace(",", "")) for at in (1, 3))
        return f"{found[1]}{found[4]} to {found[3]}{found[4]}" if low < high else found[0]

    def digits(found: re.Match[str]) -> str:
        text = found[0].translate(str.maketrans(_SINO, "123456789"))
        return text if re.search("[십백천만억조]", text) else found[0]

    text = _MONTH_RANGE.sub(r"\1\3~\2\3", _SINO_AMOUNT.sub(digits, text))
    return _DAYS.sub(r"\1 \2 to \1 \3", _RANGE.sub(both, text))


def ends_in(text: str) -> Iterator[int]:
    """Yield 3 for "the top three", and -2 for "하위 2개"."""
    for english, korean, count in _END.findall(text):
        yield (_WORDS.get(count) or int(count)) * (1 if (english or korean) in ("top", "상위") else -1)


def places_in(text: str) -> list[int]:
    """Return 1 and 5 for "first and fifth place"."""
    return [_ORDINALS.index(word) + 1 for word in _PLACE.findall(text)]


def figures_in(text: str) -> Iterator[Figure]:
    """`text` is `plain`. Dates, times and names such as Q3 hold no figures."""
    text = _NOT_FIGURES.sub(lambda found: " " * len(found[0]), text)
    for found in _FIGURE.finditer(text):
        value, step = _amount(found)
        before = (text, max(0, found.start() - 20), found.start())
        floor = bool(_FLOOR.search(*before) or _FLOOR_AFTER.match(text, found.end()))
        hedged = floor or bool(_HEDGE.search(*before))
        significant = value.normalize().as_tuple()
        zeros = int(significant.exponent)
        if found["percent"]:
            step = Decimal(5) if hedged and step == 1 and value % 5 == 0 else step
        elif step >= 1 and (hedged or (len(significant.digits) >= 2 and zeros >= 2)):
            step = max(step, Decimal(10) ** zeros)  # "1,200" may be rounded, and so may "about 20"
        scaled = bool(found["korean"] or found["scale"] or found["word_scale"])
        if scaled and not hedged:
            step = min(step, value / 10)  # "2 million" is within 5%, as any figure with two digits is
        abridged = floor or (bool(found["korean"] or found["scale"]) and len(significant.digits) >= 2)
        rank = bool(found["rank"] or _RANK.search(*before)) and value == int(value) and not found["percent"]
        money = bool(_MONEY_BEFORE.search(*before) or _MONEY_AFTER.match(text, found.end())) and text[0] != "|"
        like_year = len(found[0]) == 4 and found[0].isdigit() and not money
        percent, ceiling = bool(found["percent"]), bool(_CEILING.search(*before))
        yield Figure(value, step, percent, rank, abridged, floor, money, like_year, *found.span(), ceiling)


def unit_in(name: str) -> Decimal | None:
    """What a cell stands for in a column such as `매출_억원` or `sales_millions`."""
    if not (found := _NAMED_UNIT.search(name)):
        return None
    if found["english"]:
        return Decimal(10) ** _SCALES.get(found["english"], 6)
    return _korean_amount(f"1{found['korean'] or found['alone']}")[0]


def _amount(found: re.Match[str]) -> tuple[Decimal, Decimal]:
    if found["korean"]:
        return _korean_amount(found["korean"])
    if found["words"]:
        number = Decimal(sum(_WORDS[word] for word in re.split("[ -]", found["words"])))
    else:
        number = Decimal(found["number"].replace(",", ""))
    scale = Decimal(10) ** _SCALES.get(found["scale"] or found["word_scale"], 0)
    return number * scale, _step(number) * scale


def _korean_amount(text: str) -> tuple[Decimal, Decimal]:
    """Add up "1억 2천3백만": 천, 백 and 십 gather into a group, which 만, 억 or 조 then multiplies."""
    total = group = step = Decimal(0)
    for digits, small, large in re.findall(rf"({_NUMBER})([천백십]?)([조억만]?)", text.replace(" ", "")):
        number = Decimal(digits.replace(",", ""))
        group += number * _KOREAN_DIGITS.get(small, 1)
        step = _step(number) * _KOREAN_DIGITS.get(small, 1) * _KOREAN_GROUPS.get(large, 1)
        if large:
            total, group = total + group * _KOREAN_GROUPS[large], Decimal(0)
    return total + group, step


def _step(number: Decimal) -> Decimal:
    return Decimal(10) ** int(number.as_tuple().exponent)
