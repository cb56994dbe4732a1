"""A spreadsheet as a mart. Its cells are saved in Steward's own database, and the mart is built from those.

So an upload is accepted whole or not at all, a backup holds it, and it outlives a change of store.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.fields import Level
from catalog.models.schema import MART_STORE
from catalog.text.normalize import compose
from governance import audit
from governance.access import Clearance, access_of
from governance.access.marts import require_store
from governance.actors import Actor
from governance.workbench.marts import services
from governance.workbench.marts.selectors import lock_own
from governance.workbench.models.marts import ColumnType, Mart, Upload

# Up to these, a sheet is small enough to go into a source's query.
SMALL_ROWS, SMALL_CHARS = 2000, 100_000
PREVIEWED_ROWS = 10


@dataclass(frozen=True)
class UploadedColumn:
    name: str
    type: ColumnType
    cells: Sequence[str | None]  # numbers in plain digits, and dates as YYYY-MM-DD
    corrected: bool = False  # the user chose its type
    currency: str = ""  # ISO 4217, if its cells name one


@dataclass(frozen=True)
class Contents:
    """A file as it was read."""

    file_name: str
    columns: list[UploadedColumn]
    notes: list[str]
    problems: list[str]  # it cannot be saved while it has any

    @property
    def count(self) -> int:
        return len(self.columns[0].cells)

    @property
    def first_rows(self) -> list[tuple[str | None, ...]]:
        return list(zip(*(column.cells[:PREVIEWED_ROWS] for column in self.columns), strict=True))

    @property
    def small(self) -> bool:
        length = sum(len(cell or "") + 1 for column in self.columns for cell in column.cells)
        return self.count <= SMALL_ROWS and length <= SMALL_CHARS


def upload_named(actor: Actor, name: str) -> Mart | None:
    """The actor's own, which a file that is saved under this name replaces."""
    return Mart.objects.filter(owner=actor.user.pk, name=compose(name.strip().lower()), sql="").first()


def corrected_types(mart: Mart | None) -> dict[str, str]:
    columns = mart.uploads.values_list("columns", flat=True).last() if mart else None
    return {column["name"]: column["type"] for column in columns or () if column["corrected"]}


def sources_for(actor: Actor) -> list[str]:
    """The likeliest comes first: the workspace's default, or else the one with the most metrics."""
    access = access_of(actor)
    home = access.default_path[0] if access.default_path else None
    sources = sorted(access.sources.values(), key=lambda source: (source is not home, -len(source.metrics)))
    return [source.name for source in sources if source.name != MART_STORE]


def save_upload(actor: Actor, name: str, contents: Contents, *, source: str = "", level: int | None = None) -> Mart:
    """Save it and queue its build. The table that it replaces stays as it is until that ends.

    `source` is the one whose tables it is set beside, and whose stewards approve its sharing.
    """
    actor = replace(actor, metered=False)  # reading the file was counted
    require_store()
    if contents.problems:
        raise Invalid(" ".join(contents.problems), code="unreadable_cell")
    with transaction.atomic():
        if earlier := upload_named(actor, name):
            mart = lock_own(actor, earlier.pk)
            if source not in ("", mart.source.name):
                message = _("%(name)s belongs to the source %(source)s. Choose that source, or another name.")
                raise Invalid(message % {"name": mart.name, "source": mart.source.name})
        else:
            mart = Mart(name=services.checked_name(actor, name), owner=actor.user, source_id=_source_id(actor, source))
            mart.level = min(Level.INTERNAL, actor.user.clearance)
        level = mart.level if level is None else level
        if not Clearance.to_read(actor).covers(level):
            raise Invalid(_("That security level is above your clearance, so you could not read the table."))
        if not earlier:
            mart.level = level
            services.add_mart(actor, mart)
        mart.uploads.filter(built=False).delete()
        Upload.objects.create(
            mart=mart,
            file_name=contents.file_name,
            level=level,
            columns=[{key: value for key, value in vars(each).items() if key != "cells"} for each in contents.columns],
            cells=[each.cells for each in contents.columns],
            small=contents.small,
        )
        details = {"rows": contents.count, "level": level, "replaces": bool(earlier)}
        audit.record(actor, audit.Event.MART_UPLOADED, mart, source_id=mart.source_id, **details)
        services.start_anew(actor, mart)
    return mart


def _source_id(actor: Actor, name: str) -> int:
    sources = sources_for(actor)
    if name == MART_STORE or not (name or len(sources) == 1):
        message = _("Choose the source that the sheet belongs with: %(sources)s.")
        raise Invalid(message % {"sources": ", ".join(sources) or _("there are none")}, code="unknown_source")
    return access_of(actor).policy(name or sources[0]).source.id
