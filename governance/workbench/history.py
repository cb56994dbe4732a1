"""What a person has run in the SQL editor."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import NotFound, StewardError, TooMany
from governance.access import access_of
from governance.actors import Actor
from governance.workbench import exports
from governance.workbench.models.exports import Export
from governance.workbench.models.jobs import Job
from governance.workbench.models.queries import EditorRun

KEPT = 200  # for each person
UNLISTED_JOBS_KEPT = timedelta(hours=1)  # for a client that still follows one


def runs(actor: Actor) -> QuerySet[EditorRun]:
    return EditorRun.objects.filter(user_id=actor.user.pk).select_related("source", "job")


def get(actor: Actor, run_id: int) -> EditorRun:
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
