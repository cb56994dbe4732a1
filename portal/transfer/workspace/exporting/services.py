"""The `services` section. No secret is written out."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from agent.incidents.intake.services import shown_repository
from agent.incidents.models import Service
from governance import curation
from portal.transfer.workspace.exporting.entries import Entry, Export, filled, level_name
from portal.transfer.workspace.services import GROUPS, SETTINGS, USERS


def services(export: Export) -> Iterator[Entry]:
    for service in Service.objects.all():
        repository = service.repository
        if not repository or repository != shown_repository(service):
            variable = f"SERVICE_{service.pk}_REPOSITORY"
            repository = f"${{{variable}}}"
            message = _("Before applying the file, set %(variable)s to the repository of the service %(service)s.")
            export.notes.append(message % {"variable": variable, "service": service})
        yield {
            "name": service.name,
            "repository": repository,
            **filled(**{key: getattr(service, key) for key in SETTINGS}),
            "level": level_name(service.level),
            **{key: sorted(map(str, curation.related(service, key))) for key in (*USERS, *GROUPS)},
        }
