from django.db import transaction
from django.utils.translation import gettext as _

from agent.quickstart.dbt.manifest import Manifest
from agent.quickstart.dbt.plans import Action, Plan, Planner
from catalog.errors import Conflict
from catalog.models import Source
from governance import curation
from governance.actors import Actor, require_steward_of


def preview_manifest(actor: Actor, source: Source, manifest: Manifest) -> Plan:
    require_steward_of(actor, source)
    return Planner(source, manifest).plan()


@transaction.atomic
def import_manifest(
    actor: Actor, source: Source, manifest: Manifest, *, replace: bool = False, previewed: str = ""
) -> tuple[Plan, int]:
    """Save all of the plan or none, and return it with the number of changes. Curated text stays unless `replace`.

    `previewed` is the fingerprint of the plan that was shown: if it would now do anything else, it is refused.
    """
    Source.lock(source.pk)  # so that what is read next still holds when it is written
    plan = preview_manifest(actor, source, manifest)
    if previewed and previewed != plan.fingerprint:
        raise Conflict(_("The file or the catalog has changed since the preview. Preview it again."))
    changes = [entry.obj for entry in plan.entries if entry.obj and (replace or entry.action is Action.ADD)]
    with curation.as_invalid():
        curation.save_all(actor, source, changes)
    return plan, len(changes)
