"""A user's saved queries and history in the SQL editor. No one else can see them."""

from collections.abc import Mapping
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound, StewardError, TooMany
from catalog.sql.tokens import MAX_LENGTH
from governance import audit
from governance.access import access_of
from governance.actors import Actor
from governance.workbench import exports
from governance.workbench.models.jobs import Export, Job
from governance.workbench.models.queries import NAME_CHARS, EditorRun, SavedQuery

MOST = 1000  # for each person


def visible(actor: Actor) -> QuerySet[SavedQuery]:
    return SavedQuery.objects.filter(owner_id=actor.user.pk).select_related("source")


def find(actor: Actor, words: str = "") -> QuerySet[SavedQuery]:
    return visible(actor).filter(*(Q(name__icontains=word) | Q(sql__icontains=word) for word in words.split()))


def get(actor: Actor, query_id: int, *, lock: bool = False) -> SavedQuery:
    queries = visible(actor).select_for_update(of=["self"]) if lock else visible(actor)
    if query := queries.filter(pk=query_id).first():
        return query
    raise NotFound(_("There is no such saved query."))


@transaction.atomic
def save(actor: Actor, *, name: str, source: str, sql: str) -> SavedQuery:
    """The SQL may be unfinished: it is guarded whenever it is run."""
    if visible(actor).count() >= MOST:
        message = _("You can keep at most %(limit)d saved queries. Delete some that you no longer need.")
        raise Invalid(message % {"limit": MOST}, code="too_many_saved_queries")
    query = SavedQuery(owner=actor.user, name=name, source_id=access_of(actor).policy(source).source.id, sql=sql)
    _store(query)
    audit.record(actor, audit.Event.OBJECT_CREATED, query, after=_facts(query))
    return query


@transaction.atomic
def change(
    actor: Actor,
    query_id: int,
    *,
    name: str | None = None,
    source: str | None = None,
    sql: str | None = None,
    expected: Mapping[str, str] | None = None,
) -> SavedQuery:
    """`expected` has fields as the caller last read them. Nothing is saved over a newer value of one."""
    query = get(actor, query_id, lock=True)
    before, sent = _facts(query), {"name": name, "source": source, "sql": sql}
    if any(before[field] not in (read, sent[field]) for field, read in (expected or {}).items()):
        message = _("“%(name)s” was changed elsewhere after you opened it, so nothing was saved.")
        raise Conflict(message % {"name": query.name}, code="edit_conflict")
    if source is not None:
        query.source_id = access_of(actor).policy(source).source.id
    query.name = query.name if name is None else name
    query.sql = query.sql if sql is None else sql
    _store(query)
    if (after := _facts(query)) != before:
        audit.record(actor, audit.Event.OBJECT_CHANGED, query, before=before, after=after)
    return query


@transaction.atomic
def delete(actor: Actor, query_id: int) -> None:
    query = get(actor, query_id, lock=True)
    visible(actor).filter(pk=query.pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, query, before=_facts(query))


def _store(query: SavedQuery) -> None:
    query.name = " ".join(query.name.split())
    if not 0 < len(query.name) <= NAME_CHARS or "\0" in query.name:
        raise Invalid(_("Give the query a name of at most %(limit)d characters.") % {"limit": NAME_CHARS})
    if not query.sql.strip() or len(query.sql) > MAX_LENGTH or "\0" in query.sql:
        raise Invalid(_("A saved query needs SQL of at most %(limit)d characters.") % {"limit": MAX_LENGTH})
    try:
        query.save()
    except IntegrityError:
        message = _("You already have a saved query named “%(name)s”. Choose another name.")
        raise Conflict(message % {"name": query.name}, code="name_taken") from None


def _facts(query: SavedQuery) -> dict[str, str]:
    return {"name": query.name, "source": query.source.name, "sql": query.sql}


KEPT = 200  # for each person
UNLISTED_JOBS_KEPT = timedelta(hours=1)  # for a client that still follows one


def runs(actor: Actor) -> QuerySet[EditorRun]:
    return EditorRun.objects.filter(user_id=actor.user.pk).select_related("source", "job")


def get_run(actor: Actor, run_id: int) -> EditorRun:
    if run := runs(actor).filter(pk=run_id).first():
        return run
    raise NotFound(_("There is no such run."))


def start_run(actor: Actor, source: str, sql: str) -> tuple[EditorRun, Export]:
    """Start a long query, and remember it. Call it outside any transaction, so that a refused one is remembered too."""
    run = EditorRun(user=actor.user, source_id=access_of(actor).policy(source).source.id, sql=sql)
    try:
        query = exports.start_long_query(actor, source, sql)
    except StewardError as error:
        if not isinstance(error, TooMany):
            run.refused = True
            _remember(actor, run)
        raise
    run.job = query.job
    _remember(actor, run)
    return run, query


def discard_unlisted_jobs() -> None:
    """Delete the ended jobs that no history, export or pipeline lists any more. Their errors can quote data."""
    ended = Job.objects.filter(key="", finished_at__lt=timezone.now() - UNLISTED_JOBS_KEPT)
    in_history = EditorRun.objects.exclude(job=None).values("job")
    ended.exclude(pk__in=in_history).exclude(pk__in=Export.objects.values("job")).delete()


def _remember(actor: Actor, run: EditorRun) -> None:
    run.save()
    runs(actor).filter(pk__in=list(runs(actor).values_list("pk", flat=True)[KEPT:])).delete()
