"""Tells a reviewer what readers would get from a mart, and how much of that their own grants do not give them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.contrib.auth.models import Group
from django.db.models import Q
from django.utils.translation import gettext as _

from catalog.fields import Level
from governance import approvals
from governance.access import Access, Clearance, granted_access
from governance.access.mart_exposure import CLEAR, Exposure, Input, covering, opener_columns, openings
from governance.access.mart_masks import in_the_clear
from governance.models import User
from governance.workbench.models.marts import Mart

NAMES_SHOWN = 10


def review(mart: Mart, groups: Sequence[Group], users: Sequence[User], reveal: Sequence[str]) -> approvals.Review:
    exposure: Exposure = mart.exposure
    reveal = in_the_clear(mart.table_id, reveal)
    named = User.objects.filter(Q(groups__in=groups) | Q(pk__in=[user.pk for user in users]), is_active=True)
    readers = list(named.exclude(pk=mart.owner_id).distinct())
    cleared = {user.pk: user.username for user in readers if Clearance(user.clearance).covers(mart.level)}

    holds = _("Every row of the mart, now and after each refresh, with the columns %(columns)s.")
    effects = [holds % {"columns": ", ".join(exposure["columns"])}]
    if mart.uploaded:
        effects.append(_("It is a spreadsheet that its owner uploaded, and can replace without another approval."))
    effects += [sentence for each in exposure["inputs"].values() for sentence in _taken_from(each)]
    if masked := [name for name in exposure["personal"] if name not in reveal]:
        effects.append(
            _("These personal columns stay masked for readers: %(columns)s.") % {"columns": ", ".join(masked)}
        )
    effects.append(_("Readers today: %(names)s.") % {"names": _some(list(cleared.values())) or _("nobody")})
    if groups:
        effects.append(_("Whoever joins one of the groups later reads it too."))
    if barred := [user.username for user in readers if user.pk not in cleared]:
        sentence = _("Its level is %(level)s, which keeps it from: %(names)s.")
        effects.append(sentence % {"level": Level(mart.level).label, "names": _some(barred)})
    return approvals.Review(effects, [*_personal(exposure, reveal), *_beyond_grants(mart, cleared)])


def _taken_from(table: Input) -> Iterator[str]:
    for opening in table["openings"]:
        columns = [
            name if treatment == CLEAR else _("%(column)s (masked)") % {"column": name}
            for name, treatment in sorted(opening["columns"].items())
        ]
        if opening["rows"]:
            sentence = _("It is made from the rows of %(table)s where %(rows)s, reading: %(columns)s.")
        else:
            sentence = _("It is made from every row of %(table)s, reading: %(columns)s.")
        yield sentence % {
            "table": table["name"],
            "rows": opening["rows"],
            "columns": ", ".join(columns) or _("no column"),
        }


def _personal(exposure: Exposure, reveal: Sequence[str]) -> Iterator[str]:
    if reveal:
        yield _("Readers see these personal columns unmasked: %(columns)s") % {"columns": ", ".join(reveal)}
    if read := [f"{table['name']}.{name}" for table in exposure["inputs"].values() for name in table["personal"]]:
        sentence = _("Its SQL reads unmasked personal data, which the rows that it selects could reveal: %(columns)s")
        yield sentence % {"columns": ", ".join(read)}


def _beyond_grants(mart: Mart, readers: dict[int, str]) -> Iterator[str]:
    alike = defaultdict(list)  # those with the same grants share one Access
    for user_id, access in granted_access(readers).items():
        alike[access].append(readers[user_id])
    gainers: dict[str, list[str]] = defaultdict(list)
    for access, names in alike.items():
        for pk, table in mart.exposure["inputs"].items():
            for gain in dict.fromkeys(_gains(access, mart.source.name, int(pk), table)):
                gainers[gain] += names
    for gain, names in gainers.items():
        yield _("%(gain)s (for %(names)s)") % {"gain": gain, "names": _some(names)}


def _gains(access: Access, source: str, table_id: int, table: Input) -> Iterator[str]:
    policy, name = access.policies.get(source), table["name"]
    if policy is None or table_id not in policy.tables:
        yield _("Data from %(table)s, which they cannot read") % {"table": name}
        return
    for opening in table["openings"]:
        held = openings(policy, table_id, opening["columns"])
        same_rows = covering(opening, held)
        if not same_rows:
            yield _("Data from rows of %(table)s outside their row filter") % {"table": name}
        if columns := opener_columns(opening, same_rows or held):
            sentence = _("Data from columns of %(table)s that are hidden or masked for them: %(columns)s")
            yield sentence % {"table": name, "columns": ", ".join(columns)}


def _some(names: list[str]) -> str:
    shown = ", ".join(sorted(names)[:NAMES_SHOWN])
    if len(names) <= NAMES_SHOWN:
        return shown
    return _("%(names)s and %(count)d more") % {"names": shown, "count": len(names) - NAMES_SHOWN}
