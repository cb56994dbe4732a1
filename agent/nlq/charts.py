"""Finds the words of a message that ask for a kind of chart, such as "as a stacked bar" or "원그래프로"."""

import re
from typing import NamedTuple

from governance.charts.spec import Chart, ChartType

# English and Korean names.
_NAMES = {
    ChartType.STACKED_BAR: ("stacked(?: (?:bar|column)s?)?", "(?:누적|쌓은|스택) ?(?:막대|바)"),
    ChartType.GROUPED_BAR: (
        "(?:grouped|clustered|side[- ]by[- ]side) (?:bar|column)s?",
        "(?:묶은|묶음|그룹) ?(?:막대|바)",
    ),
    ChartType.COMBO: ("combo|dual[- ]axis|bars? and (?:a )?lines?", "콤보|혼합|이중 ?축"),
    ChartType.AREA: ("(?:stacked )?area", "(?:누적 ?)?(?:영역|면적)형?"),
    ChartType.BAR: ("(?:horizontal )?bars?|column", "(?:가로 ?)?막대형?|바(?= ?(?:그래프|차트))"),
    ChartType.LINE: ("lines?", "꺾은 ?선형?|라인|선"),
    ChartType.DONUT: ("donut|doughnut|pie", "도넛형?|파이|원형|원(?= ?(?:그래프|차트))"),
    ChartType.SCATTER: ("scatter(?:plot)?", "산점도|산포도|분산형"),
    ChartType.WATERFALL: ("waterfall", "폭포수?형?|워터폴"),
    ChartType.PIVOT: ("pivot(?: table)?|cross[- ]?tab", "피[벗봇](?: ?테이블| ?표)?|교차표"),
    ChartType.FIGURE: ("(?:big |single )number|kpi|sparkline", "큰 ?숫자|스파크라인"),
    ChartType.TABLE: ("table", "표|테이블"),
}
_CHART = "(?:chart|graph|plot|diagram)"
_KOREAN_CHART = "(?:그래프|차트)"
_DRAW = r"(?:그려|보여|바꿔|만들어|나타내|변경해|표시해|표현해|해) ?(?:줘요?|주세요|줄래요?|봐)?|부탁\w*"
_END = r"(?=(?:,? (?:please|instead))*[\s.!?]*$)"


def _pattern(english: str, korean: str) -> re.Pattern[str]:
    """A name alone may be data, as in "revenue by product line" or "도넛 매출", so other words must go with it."""
    forms = [
        rf"\b(?:as|in|on|into|with|using) (?:an? )?(?:{english})[- ]?{_CHART}s?\b",
        rf"\b(?:an? )?(?:{english})[- ]?{_CHART}s?\b(?: (?:of|for|showing)\b)?",
        rf"\bas (?:an? )?(?:{english})\b{_END}",
        rf"(?<!\w)(?:{korean}) ?{_KOREAN_CHART}(?:로|를|도)?(?: ?(?:{_DRAW}))?(?!\w)",
        rf"(?<!\w)(?:{korean})으?로만?(?: ?다시)?(?: ?(?:{_DRAW}))?{_END}",
    ]
    return re.compile("|".join(forms), re.IGNORECASE)


_INSIDE = {kind: _pattern(*names) for kind, names in _NAMES.items()}
_ALONE = {kind: re.compile("|".join(names), re.IGNORECASE) for kind, names in _NAMES.items()}
_QUOTED = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|“[^”]*”|‘[^’]*’""")
# What is left of a message that asks only for another picture of the last answer.
_IDLE = re.compile(
    r"\b(?:please|can|could|you|i|want|see|now|and|show|draw|display|make|turn|change|switch|put|give|me|it|this|that"
    r"|these|them|the|same|results?|an?|as|to|into|instead|again|just|only|(?:how|what) about)\b"
    rf"|(?<!\w)(?:이걸|이거|이것을?|그걸|그거|그럼|결과를?|다시|이번[엔에]는?|좀|대신|{_DRAW})(?!\w)|[^\w\s]",
    re.IGNORECASE,
)
_ANY_CHART = re.compile(rf"{_CHART}|visuali[sz]e|{_KOREAN_CHART}[로를]?|시각화(?:{_DRAW})?", re.IGNORECASE)
# "What about pie?" may ask for a product, but "make it a pie" does not.
_REDRAWING = re.compile(r"(?i)\b(?:make|turn|change|switch|draw)\b|^\W*(?:stacked|grouped|scatter|pivot|산점도|피벗)")


class ChartRequest(NamedTuple):
    chart: Chart
    question: str  # the rest of the message, or "" if it is about the last answer


def chart_request(message: str) -> ChartRequest | None:
    unquoted = _QUOTED.sub(lambda found: "_" * len(found[0]), message)
    matches = [(kind, found) for kind, pattern in _INSIDE.items() if (found := pattern.search(unquoted))]
    if matches:
        kind, found = max(matches, key=lambda match: len(match[1][0]))  # "stacked bar chart" rather than "bar chart"
        rest = f"{message[: found.start()].rstrip(', ')} {message[found.end() :].strip()}".strip()
        return ChartRequest(Chart(type=kind), rest if _essence(rest) else "")
    essence = _essence(message)
    if _ANY_CHART.fullmatch(essence):
        return ChartRequest(Chart(), "")
    if _REDRAWING.search(message):
        return next((ChartRequest(Chart(type=kind), "") for kind in _ALONE if _ALONE[kind].fullmatch(essence)), None)
    return None


def _essence(text: str) -> str:
    return " ".join(_IDLE.sub(" ", text).split())
