"""What the words around a figure claim of it, in English and Korean. Every text here is `plain`."""

import re
from dataclasses import dataclass
from functools import cached_property

from agent.verification.figures import NUMBER_WORD, Figure

REACH = 70  # characters before a figure that can bear on it


def _any(english: str, *others: str) -> re.Pattern[str]:
    """English is matched as whole words. Korean cannot be, because of its particles and endings."""
    return re.compile("|".join([rf"\b(?:{english})\b", *others]))


_COUNT = rf"(?:\d[\d,]*|{NUMBER_WORD})"
_KOREAN_COUNT = r"(?:\d[\d,]* ?[개곳명건편종권대사]|(?:두|세|네|다섯|여섯|일곱|여덟|아홉|열) )"
_HEDGES = "about|around|roughly|approximately|nearly|almost|over|just|only|some|another|more than|a further|약"
_LEAD_IN = rf"(?:(?:{_HEDGES}) )*(?:[$€£¥₩~]|usd ?|krw ?|eur ?)*$"  # what may stand directly before a figure
_UNIT = r"(?: ?(?:[원건명개]|달러|포인트|p(?![a-z])))?"

# Rises and falls, leads and lags.
_UP = "".join(f"(?<!{verb} )" for verb in ("make", "makes", "made", "making", "take", "takes", "took")) + "up"
_ROSE = rf"{_UP}|r[io]se[ns]?|rising|gr[eo]w(?:s|n|ing|th)?|increas\w+|gain\w*|climb\w*|jump\w*|surg\w+"
_FELL = r"down|f[ae]ll\w*|drop\w*|decreas\w+|declin\w+|shr[aiu]nk\w*|dip\w*|slip\w*|plung\w+|contract(?:ed|ion)"
_KOREAN_FELL = "감소|줄|하락|떨어|내[려렸린]|급[감락]|역성장"
_MORE = r"more|higher|greater|larger|bigger|above|ahead"
_LESS = r"less|fewer|lower|smaller|below|behind|short"
_LEADS = r"leads?|led|beats?|exceed(?:s|ed)?|outs[eo]l[ld]s?|outpac\w+|outperform\w*|surpass\w*"
_TRAILS = r"trail(?:s|ed)?|lag(?:s|ged)?"
_BY = r"(?: (?!and |but |while )[\w'/-]+,?){0,7}? by"


def _after(english: str, korean: str) -> re.Pattern[str]:
    unit = r"(?:pp| (?!and |or |with |but |in |to |is |was |the )[a-z]+){0,2}"
    gap = rf"{_UNIT}(?: ?\([^)]*\))?\)?(?: ?(?:가량|정도|이상|넘게|가까이|만큼|이나|[이가나의]))*(?: 더| 크게)? ?"
    return re.compile(rf"{unit} (?:{english})\b(?! (?:by|than \W?\d|\W?\d))|{gap}(?:{korean})")


# Each has its sign, and whether it tells of a change in time.
_DIRECTIONS_BEFORE = [
    (re.compile(rf"\b(?:{_ROSE})(?: of|{_BY})? {_LEAD_IN}"), 1, True),
    (re.compile(rf"\b(?:{_FELL})(?: of|{_BY})? {_LEAD_IN}"), -1, True),
    (re.compile(rf"\b(?:{_MORE}|{_LEADS}){_BY} {_LEAD_IN}"), 1, False),
    (re.compile(rf"\b(?:{_LESS}|{_TRAILS}){_BY} {_LEAD_IN}"), -1, False),
]
_DIRECTIONS_AFTER = [
    (_after("increase|rise|gain|jump|growth", "증가|늘|상승|성장|올[라랐]|오[른르]|급[증등]"), 1, True),
    (_after("decrease|drop|decline|fall|dip", _KOREAN_FELL), -1, True),
    (_after(_MORE, "많|높|[크큽큰컸]|앞[서섭선섰]"), 1, False),
    (_after(_LESS, "적[습은다었게고어]|낮|작[습은다았게고아]|뒤[지집진처]"), -1, False),
]
_SIGN = re.compile(r"(?:^|[^\w%)])([-−+▲▼])[$€£¥₩]?$")
_LOST = re.compile(rf"\b(?:lost|loses|shed) {_LEAD_IN}")
_TIMES = re.compile(r" ?(?:x\b|times|배|-?fold)")
FALL = _any(rf"{_FELL}|los[st]\w*", _KOREAN_FELL)
NEGATIVE = _any(
    rf"{_LESS}|deficit|negative|minus|chang\w+|refund\w*|ow\w+|overdr\w+|red|shortfall",
    FALL.pattern,
    "적자|손[실해]|마이너스|환불|영하|낮|부족",
)

# What is worked out.
MEAN = _any(r"averag\w+|mean|avg", "평균")
OVERALL = _any("overall|across all|in total|in all", "전체(?!의|에서)")
TOGETHER = _any(r"together|combined|both|between them|sum|total\w*|add\w* up|in all", "합|총|더하|모두")
REST = _any(r"rest|others?|remain\w+|else\w*|exclud\w+|without|apart from", "나머지|그 ?외|제외|[빼뺀]")
YEAR_BEFORE = _any(
    r"yoy|year.o\w+.year|(?:previous|prior|last|preceding) (?:fiscal )?year|year (?:before|earlier|ago)",
    "[전작]년|지난 ?해|전 ?해",
)
_PERIOD = "(?:day|week|month|quarter|period)"
PERIOD_BEFORE = _any(
    rf"mom|wow|qoq|{_PERIOD}.o\w+.{_PERIOD}|(?:previous|prior|last|preceding) {_PERIOD}|{_PERIOD} (?:before|earlier)",
    "전 ?(?:일|날|주|월|달|분기)|지난 ?(?:주|달|분기)|직전",
)
COMPARISON = _any("than|compared|versus|vs", "보다|대비|비해", YEAR_BEFORE.pattern, PERIOD_BEFORE.pattern)
# The words that make a query's constant a condition, and not a finding.
CONDITION = _any(
    r"over|above|under|below|than|least|most|within|between|exceed\w*|up to|or (?:more|less|\w+er)|last|past|next|first"
    r"|since|after|before|threshold|cut.?off|defin\w+|assum\w+|took|taken|treat\w*|mean\w*|us(?:ed|ing)|rate|window"
    r"|range|minimum|maximum|filter\w*|includ\w+|exclud\w+|(?:minute|hour|day|week|month|year)s?",
    r"[<>≤≥=+]|\d ?(?:[-–~]|to) ?\W?\d|\d ?(?:일|주|개월|시간|[년세대])",
    "이상|이하|초과|미만|이내|넘|기준|최근|지난|동안|사이|부터|까지|가정|간주|정의|적용|환율|안에|보다|포함|제외",
)
RESPECTIVELY = _any("respectively", "각각")
# Where a 1 is about the result itself, or is a part of a proportion.
NO_COUNT = re.compile(r"\b(?:row|result)\b|\b1 (?:in|out of) (?:every )?\d|행|결과|중 ?1(?!\d)", re.IGNORECASE)
DENIAL = _any("not|never", r"n['’]t\b|아[니닙닌]|않")

# Of a result that lacks some rows, a sentence may speak only as of those that are there.
_SHOWN = _any(
    r"these|those|together,? they|(?:of|between) them|their combined"
    rf"|(?:top|bottom|first|last|latest)[ -]{_COUNT}|the {_COUNT}(?![,.]\d|%)"
    rf"|{_COUNT} (?:\w+est|most|top|leading)|shown|listed|displayed|returned",
    r"[상하]위 ?\d|(?:처음|최근|앞의) ?\d|이들|(?:표시|조회|나열)된",
    rf"(?<![가-힣])(?:[이위] {_KOREAN_COUNT}|{_KOREAN_COUNT}\S* ?\S*(?:의|[을를] 합| 합| 중))",
).pattern
SHOWN = re.compile(rf"{_SHOWN}|^\|")  # a table's last row sums those above it
AMONG_SHOWN = re.compile(
    rf"\b(?:of|among|within) (?:\w+ ){{0,4}}?(?:{_SHOWN}|their)"
    rf"|(?:{_SHOWN})[^,.]{{0,14}}?(?:중|가운데|(?:합계?|총액)(?:의|에서))"
)
EVERYTHING = _any(
    rf"all(?= (?!{_COUNT}\b|of the[sm]|these))|every|overall|entire|whole|grand total|company.?wide|nationwide",
    "전체|모든|전국|전사",
)
_PARTIAL_COUNT = _any(
    r"top|bottom|first|last|latest|these|here|show\w*|list\w*|display\w*|return\w*|limit\w*|cap\w*|cut|truncat\w+"
    r"|stop\w*|rows|sample|most|(?:high|low|larg|bigg|small|new|old|earli|b|cheap|long|short)est|worst|leading",
    "[상하]위|처음|최근|인기|주요|까지|표시|보여|제한|일부|[잘짤][려렸린]|가장|목록|이들|다음|아래|[개건명곳행]만",
    AMONG_SHOWN.pattern,
)
_DEFINITE = re.compile(r"(?:\b(?:the|all)|^[이위]) $")
_ALL_BEFORE = re.compile(
    r"(?:\btotal(?: \w+){0,3} (?:of|is|was|are|were)|\bthere (?:are|were)(?: exactly)?"
    r"|\ball \w+ (?:\w+ ){0,2}(?:is|was|to|totals?)|(?:^| )(?:총|전체)[가-힣]*(?: [가-힣]+){0,2}|모두|합계[는가]?)"
    rf" ?{_LEAD_IN}"
)
_ALL_AFTER = re.compile(r"(?: \w+){0,3} (?:in all|in total|altogether|overall|across all|total(?! ?\W?\w))")
_GRAND = _any("in all|in total|altogether", r"^\W*(?:(?:the )?total\b|총 ?\S*[은는] |합계)", EVERYTHING.pattern)
_PRONOUN = _any("its?|the[my]|their|this|that|there,|each", "^[이그] |해당|각")
_OUT_OF = re.compile(rf"(?:\b(?:of|total|overall)(?: (?:the|a|all|total|of|is|was))*|전체|합계[는가]?) {_LEAD_IN}")
_PART_FOLLOWS = re.compile(rf"{_UNIT} ?(?:중|가운데|의)| overall")

# What is compared with what, and who leads.
_BASE_BEFORE = re.compile(
    r"\b(?:than|ahead of|behind|above|below|over|unlike|after|vs\.?|versus|against|compared (?:to|with)"
    rf"|{_LEADS}|{_TRAILS})(?: that of| in| for)?(?: the)? $"
)
_BASE_AFTER = re.compile(
    r"(?:[가-힣](?<![은는이가에도]))?(?: ?\([^)]*\))?(?: (?!전|지난|작년|직전)[가-힣]{2,3})? ?"
    r"(?:보다|대비|에 비해|[와과] 비교|[와과] 달리|에 이어|[을를] 제치|의 (?:약 )?[\d.,]+ ?배)"
)
_SINCE = re.compile(r"(?:\b(?:from|since)|(?:%|\d|up|down) on)(?: the(?: week of)?)? $")
_BASELINE_BEFORE = re.compile(rf"\b(?:from|vs\.?|versus|against|than|compared (?:to|with)|after) {_LEAD_IN}")
_BASELINE_AFTER = re.compile(rf"{_UNIT}\)? ?(?:에서|보다|대비)")
HIGHEST = _any(
    r"highest|largest|biggest|the most|leads|led|peak\w*|tops|best.?sell\w+",
    "가장 (?:많|높|[크큰컸큽])|최[고대다]|선두",
)
LOWEST = _any(r"lowest|smallest|fewest|the least|bottomed|worst.?sell\w+", "가장 (?:적|낮|작|안 ?팔)|최[저소]")
SUPERLATIVE = _any("best|worst|weakest|strongest", "가장|최하위|꼴찌", HIGHEST.pattern, LOWEST.pattern)
OF_ALL = _any("of all|of any|anywhere", EVERYTHING.pattern)
RUNNER_UP = _any(r"second|third|fourth|fifth|next|after|except|one of|\d+(?:nd|rd|th)", "번째|다음|제외|[2-9]위")
QUALIFIED = _any("among|rest|other|since|until|so far|then", "나머지|이후| 중", RUNNER_UP.pattern)
_PLACED_BEFORE = re.compile(r"\b(?:is|was|ranks?|ranked|placed?|c[ao]mes?(?: in)?(?: at)?) (?:#|no\. ?)?$")
_PLACED_AFTER = re.compile(r"입니다|이[고며]|였|[로는]|를 (?:차지|기록)|에 올")
CLAUSE_END = _any("and|but|while|whereas|followed", r"[;(]|,(?!\d)|(?:[고며]|지만) ")
_NOUN_AFTER, _NOUN_BEFORE = re.compile(r" ([a-z]+)s\b"), re.compile(rf"([가-힣]+(?: 수)?)[은는이가] {_LEAD_IN}")

# Where the name of a row stands. Only capitals tell an English name, so these read a sentence as it was written.
_NO_NAME = (
    "The|An?|It|Its|They|Their|We|Our|You|Your|I|He|She|There|Here|This|That|These|Those|Each|Every|Both|All|One|No"
    "|Only|Overall|Total|Today|Yesterday|Currently|Now|Still|So|And|But|Which|Who|Q[1-4]|H[12]|USD|KRW|EUR"
)
_NAME = rf"\b(?!(?:{_NO_NAME})\b)([A-Z][\w&-]*(?: [A-Z][\w&-]*){{0,4}})"
_TO_FIGURE = rf"(?:(?:{_HEDGES}) )*[$€£¥₩~]?\d"
_FIRST = r"(?:[Tt]op|[Bb]est|[Ll]eading|\w+est|[Mm]ost \w+)"
_ROW_NAMES = [
    re.compile(
        rf"{_NAME} (?:leads|led|tops|topped|(?:ranks|ranked|comes|came|is|was) first|(?:is|was|ha[sd]) the {_FIRST})\b"
    ),
    re.compile(rf"{_NAME} (?:ha[sd]|sold|spent|earned|made|generated|brought in|account(?:s|ed) for) {_TO_FIGURE}"),
    re.compile(rf"\b(?:{_FIRST}|leader|winner)(?: \w+){{0,5}}(?: is| was|:) {_NAME},? (?:with |at |\(){_TO_FIGURE}"),
    re.compile(r"^\W*(\w{2,}?)[은는이가] (?:약 )?\d[\d,.조억천백만 ]*[가-힣]*로 (?:1위|선두)"),
    re.compile(r"(?:1위|선두)[은는] (\w{2,}?)(?:으?로|이며|이고),? (?:약 )?\d"),
]
_PERIOD_OR_MEASURE = _any(
    "(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|september|october"
    "|november|december|revenue|sales|profit|spending|demand|growth|volume|usage",
    r"매출|판매|실적|[금총]액|수익|이익|건수|\d[년월일분]",
)
KOREAN_TOPIC = re.compile(r"(?<!\w)(\w{2,}?)(?:의 \w+)?[은는이가] (?:약 )?\d")
# Korean has no capitals, so a word in these places is a name only if it is not a measure, a period or a pronoun.
_KOREAN_SUBJECTS = [
    re.compile(r"^\W*([가-힣]{2,}?)(?:(?:의? [가-힣]+)?[은는이가] |에서는? | ?[:|(] ?)(?:약 )?\W?\d"),
    re.compile(r"(?:가장 [가-힣]+ [가-힣]+|\d위)[은는] ([가-힣]{2,}?)(?:(?:으?로|이며|이고),? | ?\()(?:약 )?\W?\d"),
]
_NO_KOREAN_NAME = re.compile(
    r"^(?:[이그저](?:곳|것|쪽|들|중|때|는)|여기|거기|해당|가장|제일|다음|나머지|전체|전사|선두|꼴찌|최[고대다저소근종상하]"
    r"|[상하]위|중[앙간]|평균|[총합첫]|누적|현재|지난|이번|올해|오늘|어제|결과|참고)"
    r"|(?:[값액수량율률비가금치계익차위째]|규모|비중|비용|인원|시간|기간|차이|범위|기준|합|주문|재고|수준)$"
)


@dataclass(frozen=True)
class Claim:
    """A figure in its sentence."""

    figure: Figure
    sentence: str

    @cached_property
    def clause(self) -> str:
        """With the clause before, if it goes on from that one, as in "south leads, with 900"."""
        ends = list(CLAUSE_END.finditer(self.sentence))
        starts = [0, *(end.end() for end in ends if end.end() <= self.figure.start)]
        if len(starts) > 1 and re.fullmatch(r"(?: (?:with|at) )?\W*", self.sentence[starts[-1] : self.figure.start]):
            starts.pop()
        stop = next((end.start() for end in ends if end.start() >= self.figure.end), len(self.sentence))
        return self.sentence[starts[-1] : stop]

    @cached_property
    def sign(self) -> int:
        """As it is written: -1, 1, or 0 for none."""
        found = self._follows(_SIGN)
        return 0 if not found else 1 if found[1] in "+▲" else -1

    @property
    def direction(self) -> int:
        """1 if it is the size of a rise or a lead, -1 of a fall or a lag, and otherwise 0."""
        return self._movement[0]

    @property
    def timed(self) -> bool:
        """It is a rise or a fall."""
        return self._movement[1]

    @property
    def lost(self) -> bool:
        return bool(self._follows(_LOST))

    @property
    def times(self) -> bool:
        return bool(self._precedes(_TIMES))

    @property
    def bracketed(self) -> bool:
        """As accountants write a loss."""
        return bool(self._follows(re.compile(r"[:|] \(\W?$")))

    @cached_property
    def noun(self) -> str:
        """What it counts, in the singular, if that is said."""
        found = self._precedes(_NOUN_AFTER) or self._follows(_NOUN_BEFORE)
        return found[1].replace(" ", "") if found else ""

    @property
    def of_all(self) -> bool:
        return bool(self._follows(_ALL_BEFORE) or self._precedes(_ALL_AFTER))

    @property
    def grand_total(self) -> bool:
        """It is of all rows, and not the total of one that an earlier sentence named."""
        return self.of_all and bool(_GRAND.search(self.clause)) and not _PRONOUN.search(self.sentence)

    @property
    def whole(self) -> bool:
        """It is what something else is a part of, as in "900 of the 1,120"."""
        return bool(self._follows(_OUT_OF) or self._precedes(_PART_FOLLOWS))

    @property
    def baseline(self) -> bool:
        return bool(self._follows(_BASELINE_BEFORE) or self._precedes(_BASELINE_AFTER))

    @property
    def places(self) -> bool:
        """It is a rank that is given to a row, and does not merely stand for one."""
        return self.figure.rank and bool(self._follows(_PLACED_BEFORE) or self._precedes(_PLACED_AFTER))

    def counts_shown(self, *, capped: bool) -> bool:
        """Of a number of rows: it is how many are shown, or a floor, and not how many there are."""
        if self.figure.floor:
            return True
        # "All 5 exceed 100" speaks of the five that were asked for. Nobody asked for the row cap.
        article = self._follows(_DEFINITE)
        if self.of_all or (capped and article and "all" in article[0]):
            return False
        return bool((article and not capped) or _PARTIAL_COUNT.search(self.sentence))

    @cached_property
    def _movement(self) -> tuple[int, bool]:
        before = [(found.start(), *told) for words, *told in _DIRECTIONS_BEFORE if (found := self._follows(words))]
        if before:
            _start, sign, timed = max(before)
            return sign, bool(timed)
        return next(((sign, timed) for words, sign, timed in _DIRECTIONS_AFTER if self._precedes(words)), (0, False))

    def _follows(self, words: re.Pattern[str]) -> re.Match[str] | None:
        return words.search(self.sentence, max(0, self.figure.start - REACH), self.figure.start)

    def _precedes(self, words: re.Pattern[str]) -> re.Match[str] | None:
        return words.match(self.sentence, self.figure.end)


def is_base(sentence: str, start: int, end: int, *, timed: bool) -> bool:
    """Whether the name at this place is what another is compared with."""
    before = sentence[max(0, start - REACH) : start]
    return bool(_BASE_BEFORE.search(before) or _BASE_AFTER.match(sentence, end) or (timed and _SINCE.search(before)))


def korean_subjects(sentence: str) -> list[re.Match[str]]:
    """Each match has what may be a row's name, as in "대구의 매출은 900", and ends on its figure's first digit."""
    found = (each for pattern in _KOREAN_SUBJECTS for each in pattern.finditer(sentence))
    return [each for each in found if not (_NO_KOREAN_NAME.search(each[1]) or _PERIOD_OR_MEASURE.search(each[1]))]


def row_names(written: str) -> list[str]:
    """The names that stand where a row's label would, as "Starter" does in "Starter leads with 900"."""
    names = (name for pattern in _ROW_NAMES for name in pattern.findall(written))
    return [name for name in names if not _PERIOD_OR_MEASURE.search(name.casefold())]
