"""What the name of a column, and of its table, says that it holds. English and Korean, however the words are joined."""

import re

from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.sql.types import DATED, NUMERIC, Kind
from catalog.text.words import spaced
from governance.pii.detector import PersonalKind


class Sign(models.TextChoices):
    """Reasons to flag a column, besides the kinds of value that the detector finds."""

    PERSON_NAME = "person_name", _("Person's name")
    ADDRESS = "address", _("Street address")
    BIRTH_DATE = "birth_date", _("Birth date")
    INHERITED = "inherited", _("May hold a personal column's data")


LABELS = dict([*PersonalKind.choices, *Sign.choices])
LONGEST_LABEL = 30  # a longer comment is a sentence, whose last word says nothing of the column

# A name is matched as its words with a space between them, and `~` stands for a space that may be missing.
_PEOPLE = (
    "customer|cust|client|user|member|mbr|employee|staff|person|people|contact|student|teacher|instructor|patient"
    "|doctor|physician|nurse|driver|visitor|guest|passenger|subscriber|buyer|owner|holder|recipient|receiver|sender"
    "|applicant|candidate|manager|supervisor|worker|guardian|spouse|donor|borrower|beneficiary|payee|payer|author"
    r"|player|professor|personnel|attendee|participant|volunteer|resident|father|mother|assignee|reviewer"
    r"|contestant|singer|crew|children|\b(?:actor|emp|rep)"
)
_PEOPLE_KO = (
    "고객|회원|사용자|이용자|직원|사원|임원|사람|학생|교사|교수|강사|환자|의사|운전자|방문자|승객|구독자|구매자|주문자"
    "|수령인|수령자|수취인|수신자|발신자|담당자|대표자|신청자|지원자|가입자|계약자|보호자|배우자|예금주|소유자|작성자"
    "|예약자|참가자|근로자|입금자|유저|받는~분|보내는~분"
)
_PERSON = f"(?:(?:{_PEOPLE})s?|{_PEOPLE_KO})"
_NAME = "(?:name|nm|이름|명)"
_SPELLING = "(?: (?:en|eng|ko|kr|kor|kana|raw|text|txt|old|new|영문|한글))?"  # of one fact, as in `first_name_en`


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source.replace("~", " ?"))


def _ending(source: str) -> re.Pattern[str]:
    """The last word says what a column is: `address_id` and `phone_type` are neither."""
    return _pattern(f"(?:{source}){_SPELLING}$")


_PERSON_NAME = _ending(
    rf"(?:first|last|middle|given|family|maiden|sur|fore|real|nick)~(?:name|nm)|\b[flm]~name|name~(?:first|last|given)"
    r"|(?:billing|shipping|ship~to|bill~to)~name"
    rf"|{_PERSON}~(?:full~|legal~|display~)?{_NAME}|name of {_PERSON}|성명|성함|실명|예금주|수취인|수령인"
    r"|(?:^| )(?:성|성씨)|받는~(?:분|사람|이)|보내는~(?:분|사람|이)|^(?:주문자|수령자|대표자|예약자|입금자|보호자)"
    r"|(?:account|card|policy)~holder|contact~person|emergency~contact|next~of~kin"
)
_FULL_NAME = _ending("full~(?:name|nm)|^이름")
_BARE_NAME = _ending(f"^(?:[a-z]{{1,2}} |e|display~|legal~|preferred~|영문~|한글~)?{_NAME}|^(?:first|last)")
_TABLE_OF_PEOPLE = _pattern(
    rf"(?:{_PERSON}|\bleads?)(?:~(?:info|master|mst|list|profiles?|details?|data|dim|[md]\b|history|archive|backup|old|new|v"
    r"|정보|명단|목록|기본|마스터|원장|명부|테이블))*$|\bprofiles?$|payroll|인사$|급여"
)
_TABLE_OF_THINGS = _pattern(
    r"(?:product|item|countr(?:y|ie)|cit(?:y|ie)|categor(?:y|ie)|compan(?:y|ie)|repo|repositor(?:y|ie)|team|department"
    r"|brand|store|region|file|course|project)s?$|상품|제품|품목|국가|도시|지역|분류|부서|매장|회사|브랜드|카테고리|과목"
)
_ADDRESS = _ending(
    r"(?:address|\baddr|street)(?:~(?:line|details?|dtl|full|name|no|number|billing|shipping|delivery|home|work|primary))?"
    r"|house~(?:number|no)|주소(?:~상세|지)?|거주지|배송지|도로명|지번"
)
_LINE_OF_ADDRESS = _pattern(r"(?:address(?:es)?|주소록?) (?:line|detail|상세)$")  # a table and its column
_NO_STREET = _pattern(
    r"(?:mail|\bip|ipv|\bmac|web|url|site|wallet|contract|token|host|server|remote|network|memory|\bhw|\bnet|proxy"
    r"|메일|아이피|홈페이지|웹|사이트|지갑|서버|접속|이미지|링크)~(?:addr|주소)"
)
_BIRTH_DATE = _ending(
    r"birth~(?:date|day|dt|ymd)|date~of~birth|\b(?:dob|bday|birth|brdt|brth~(?:dt|ymd)|born(?: on| at| date)?)"
    r"|생년~월일자?|생일|출생~일자?"
)
_NUMBER = "(?:numbers?|num|nbr|no|번호)"
_PHONE = _ending(
    rf"(?<!smart)(?<!micro)(?<!head)(?<!saxo)(?<!\bi)phone(?:~(?:{_NUMBER}|home|work|mobile|primary|e(?:164)?))?"
    r"|\btel|\bfax|msisdn"
    rf"|(?:mobile|mbl|\bcell|\btel|\bhp|contact|fax)~{_NUMBER}|(?:전화|휴대폰|핸드폰|팩스)(?:~번호)?|연락처|연락망"
)
_PHONE_OF_A_PERSON = _ending(r"^(?:mobile|cell|hp|whats~app)")  # elsewhere a device, a battery or horsepower
_QUESTION = _pattern(r"^(?:is|has|use|show|same|allow|num|n|count|total) ")
_CODE = _ending(
    r"\b(?:sku|lot|batch|serial|barcode|ean|upc|gtin|isbn|imei|vin)(?:~(?:id|code|cd|no))?"
    r"|\b(?:sku|lot|batch|serial|part|item|product|model|order|invoice|tracking|shipment|waybill|po|ticket|asset"
    rf"|material|coupon|voucher|receipt|transaction|document)~(?:{_NUMBER}|id|code|cd|ref)"
    r"|(?:로트|배치|제조|일련|시리얼|부품|품목|상품|제품|모델|주문|송장|거래|전표|발주|자산|쿠폰|문서|자재|지시)~(?:번호|코드)"
    r"|로트|품번|바코드"
)


def kind_by_name(table: str, column: str, kind: Kind, *, table_comment: str = "", comment: str = "") -> str | None:
    """A short comment counts as a second name, as in `CUST_NM` with the comment 고객명."""
    tables = _names(table, table_comment)
    found = (_kind(tables, words, kind) for words in _names(column, comment) if not _QUESTION.match(words))
    return next(filter(None, found), None)


def names_a_code(column: str) -> bool:
    """Whether it is named for a business's own numbers, which can have any shape."""
    return bool(_CODE.search(_words(column)))


def _kind(tables: list[str], words: str, kind: Kind) -> str | None:
    text = kind in (Kind.TEXT, Kind.JSON, Kind.OTHER)
    if (text or kind in DATED or kind in NUMERIC) and _BIRTH_DATE.search(words):
        return Sign.BIRTH_DATE.value
    of_people = any(map(_TABLE_OF_PEOPLE.search, tables))
    if (text or kind in NUMERIC) and (_PHONE.search(words) or (of_people and _PHONE_OF_A_PERSON.search(words))):
        return PersonalKind.PHONE.value
    is_line = any(_LINE_OF_ADDRESS.search(f"{table} {words}") for table in tables)
    if text and (is_line or _ADDRESS.search(words)) and not _NO_STREET.search(words):
        return Sign.ADDRESS.value
    named = (
        _PERSON_NAME.search(words)
        or (_FULL_NAME.search(words) and not any(map(_TABLE_OF_THINGS.search, tables)))
        or ((_BARE_NAME.search(words) or _FULL_NAME.search(words)) and of_people)
    )
    return Sign.PERSON_NAME.value if text and named else None


def _names(name: str, comment: str) -> list[str]:
    return [_words(name), _words(comment)] if 0 < len(comment) <= LONGEST_LABEL else [_words(name)]


def _words(name: str) -> str:
    return " ".join(word for word in spaced(name).split() if not word.isdigit())
