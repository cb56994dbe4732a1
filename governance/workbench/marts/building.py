"""The refresh: rows come through the gateway as the owner or from an upload, wait in the store, and are swapped in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.engines import dialect_of, engine_for
from catalog.errors import Cancelled
from catalog.models import Revision
from catalog.sql.types import Kind, Subtype
from governance import approvals, audit
from governance.access import Fingerprint, access_of
from governance.access.mart_exposure import Exposure, exposure_of, within, without_additions
from governance.access.policies import digest
from governance.gateway import Stream, access_changed, run_query, stream_query
from governance.guard import Guarded, guard
from governance.guard.policy import Policy
from governance.guard.scopes import Origin
from governance.sources.sampling import holds_personal_data
from governance.workbench.jobs import Work
from governance.workbench.marts import increments, listing, sharing
from governance.workbench.marts.collations import collations_of
from governance.workbench.marts.selectors import lock, no_such_mart, pending
from governance.workbench.marts.shapes import Shape, column_names, padded_width
from governance.workbench.marts.stores import Store, open_store
from governance.workbench.models.marts import Cause, Mart
from governance.workbench.models.translated import in_any_language


@dataclass(frozen=True)
class Staged:
    """The rows that wait in the store."""

    given: list[str]  # the columns as the source named them
    shapes: dict[str, Shape]
    subtypes: dict[str, Subtype]
    count: int
    watermark: Any


@dataclass(frozen=True)
class Build:
    work: Work
    mart: Mart  # as it was when the build began
    store: Store

    @contextmanager
    def _publishing(
        self,
        layout: dict[str, Kind],
        exposure: Exposure,
        origins: Mapping[str, set[Origin]],
        rows: int,
        changed_rows: int | None = None,
    ) -> Iterator[Mart]:
        """Commit the store's new table together with its record, to which the block may add."""
        if self.mart.table and self.mart.exposure != exposure:
            # The store commits just before we do. Were we to die between, the new rows must not pass for the old.
            with self.work.committing():
                listing.unlist(self._locked())
        with self.work.committing():
            mart = self._locked()
            changed = mart.exposure != exposure
            mart.exposure, mart.level = exposure, exposure["level"]
            mart.rows, mart.changed_rows, mart.refreshed_at = rows, changed_rows, timezone.now()
            if changed_rows is None:
                mart.rebuilt_at = mart.refreshed_at
            listing.enlist(mart, self.store, layout)
            yield mart
            mart.save()
            if changed:
                self._review_sharing(mart, origins)
            self._commit(mart)

    def _locked(self) -> Mart:
        mart = lock(Mart.objects.all(), self.mart.pk)
        if mart.sql != self.mart.sql:  # an edit stops the job too, but rows must never pass for another query's
            raise Cancelled(_("Stopped."))
        return mart

    def _review_sharing(self, mart: Mart, origins: Mapping[str, set[Origin]]) -> None:
        Revision.bump()
        approved = mart.approved_exposure
        read = {name: {(table.id, column.name) for table, column in found} for name, found in origins.items()}
        if mart.shared and not within(without_additions(mart.exposure, approved, read), approved):
            sharing.make_private(self.work.actor, mart, Cause.WIDER)
        approvals.close(self.work.actor, pending(mart.pk))

    def _commit(self, mart: Mart) -> None:
        incremental = mart.changed_rows is not None
        self.work.finish(in_any_language(lambda: _("Incremental refresh.") if incremental else _("Full refresh.")))
        details = {"rows": mart.rows, "incremental": incremental}
        audit.record(self.work.actor, audit.Event.MART_BUILT, mart, source_id=mart.source_id, **details)
        self.store.commit()


class UploadBuild(Build):
    def run(self) -> None:
        """Another upload stops this job, so that it cannot commit."""
        upload, name = self.mart.uploads.latest("pk"), self.mart.name
        sheet = upload.sheet()
        layout = dict(sheet.kinds)
        personal = [each for each, kind in layout.items() if holds_personal_data(name, each, kind, sheet.cells[each])]
        exposure = Exposure(level=upload.level, columns=list(layout), personal=personal, inputs={})
        self.store.begin_staging(list(layout))
        self.store.stage(zip(*upload.cells, strict=True), list(layout.values()))
        self.store.lock(name)
        self.store.replace(name, layout)
        with self._publishing(layout, exposure, {each: set() for each in layout}, len(upload.cells[0])) as mart:
            mart.uploads.filter(pk__lt=upload.pk).delete()
            mart.uploads.filter(pk=upload.pk).update(built=True)
            Revision.bump()  # each process has a copy of a small sheet's rows


@dataclass(frozen=True)
class QueryBuild(Build):
    policy: Policy
    guarded: Guarded
    fingerprint: Fingerprint

    @property
    def basis(self) -> str:
        """While these stay the same, a refresh can tell which rows have changed."""
        mart, origin = self.mart, engine_for(self.policy.source.url).location
        return digest([mart.sql, mart.key_columns, mart.change_column, sorted(self.fingerprint.items()), origin])

    def run(self) -> None:
        staged = self._stage()
        layout = {name: shape.kind for name, shape in staged.shapes.items()}
        origins = dict(zip(layout, self.guarded.output_origins(staged.given), strict=True))
        personal = [name for name, found in origins.items() if any(column.personal_mask for _table, column in found)]
        exposure = exposure_of(self.guarded, self.policy, list(layout), personal)
        self.store.declare(staged.subtypes, self._collations(layout, staged.given))
        self._require_keys(layout)
        self.store.lock(self.mart.name)
        comparable = self.mart.table and self.mart.basis == self.basis
        changed_rows = self.store.replace(self.mart.name, layout, self.mart.key_columns if comparable else ())
        with self._publishing(layout, exposure, origins, staged.count, changed_rows) as mart:
            mart.watermark, mart.basis = staged.watermark, self.basis

    def _stage(self) -> Staged:
        mart, count, watermark = self.mart, 0, None
        with stream_query(
            self.work.actor,
            self.policy.source.name,
            mart.sql,
            max_rows=settings.STEWARD_MART_ROWS,
            cancellation=self.work.cancellation,
        ) as stream:
            if stream.fingerprint != self.fingerprint:
                raise access_changed()
            given = [column.name for column in stream.columns]
            names = column_names(given)
            if mart.incremental:
                increments.check_result(mart, given, names)
            shapes = dict(zip(names, self._shapes(stream), strict=True))
            self.store.begin_staging(names)
            widths = [] if self._untyped else map(padded_width, self.guarded.output_origins(given))
            padded = [(place, width) for place, width in enumerate(widths) if width]
            for rows in stream.batches():
                for row, (place, width) in product(rows, padded):
                    if isinstance(row[place], str) and len(row[place]) == width:
                        row[place] = row[place].rstrip(" ")
                columns = dict(zip(names, zip(*rows, strict=True), strict=True))
                for name, cells in columns.items():
                    shapes[name].see(cells)
                written = {name: Kind.OTHER if self._untyped else shape.kind for name, shape in shapes.items()}
                self.store.stage(rows, list(written.values()))
                if change := mart.change_column:
                    watermark = increments.latest([watermark, *columns[change]], written[change])
                count += len(rows)
                self.work.progress(count)
        subtypes = {name: subtype for place, name in enumerate(names) if (subtype := stream.subtypes.get(place))}
        for name, subtype in subtypes.items():
            shapes[name].settle(name, subtype)
        return Staged(given, shapes, subtypes, count, watermark)

    @property
    def _untyped(self) -> bool:
        """Whether the source types its values one by one, and not its columns."""
        return dialect_of(self.policy.source).has_affinity

    def _shapes(self, stream: Stream) -> list[Shape]:
        if not self._untyped:
            return [Shape.declared(column.type) for column in stream.columns]
        origins = self.guarded.output_origins([column.name for column in stream.columns])
        return list(map(Shape.open, stream.columns, origins))

    def _collations(self, layout: dict[str, Kind], given: list[str]) -> dict[str, str]:
        source = self.policy.source
        if not dialect_of(source).has_collations:
            return {}
        # In a result, a type such as citext is of no known kind.
        is_text = {
            name: kind is Kind.TEXT or (kind is Kind.OTHER and {each.kind for _table, each in found} == {Kind.TEXT})
            for (name, kind), found in zip(layout.items(), self.guarded.output_origins(given), strict=True)
        }
        run = partial(run_query, self.work.actor, source.name, cancellation=self.work.cancellation)
        return collations_of(self.mart.sql, dialect_of(source), is_text, run)

    def _require_keys(self, layout: dict[str, Kind]) -> None:
        if self.mart.incremental and not self.store.keys_are_sound(layout, self.mart.key_columns):
            raise increments.unsound_keys(self.mart.key_columns)


def refresh_job(work: Work) -> None:
    mart = Mart.objects.select_related("source", "table").filter(pk=work.job.key, owner=work.actor.user.pk).first()
    if mart is None:
        raise no_such_mart()
    if mart.uploaded:
        with open_store(work.cancellation) as store:
            UploadBuild(work, mart, store).run()
        return
    access = access_of(work.actor)
    policy = access.policy(mart.source.name)
    guarded = guard(mart.sql, policy)
    with open_store(work.cancellation) as store:
        QueryBuild(work, mart, store, policy, guarded, access.fingerprint(guarded.tables)).run()


def sweep_job(work: Work) -> None:
    """Drop the tables of marts that have been deleted."""
    with open_store(work.cancellation) as store:
        for name in set(store.names()) - set(Mart.objects.values_list("name", flat=True)):
            store.lock(name)
            if not Mart.objects.filter(name=name).exists():  # a new one may have taken the name
                store.drop(name)
            store.commit()
