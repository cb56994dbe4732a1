from importlib import import_module

from django.apps import AppConfig

from governance.runtime import links
from portal.http.links import BUILDERS


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        import_module("portal.runtime.celery")
        links.builders.update(BUILDERS)
