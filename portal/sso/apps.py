from django.apps import AppConfig, apps
from django.contrib import admin


class SingleSignOnConfig(AppConfig):
    name = "portal.sso"

    def ready(self) -> None:
        """allauth's tables stay empty, so its admin pages would only mislead."""
        for label in ("account", "socialaccount"):
            admin.site.unregister(list(filter(admin.site.is_registered, apps.get_app_config(label).get_models())))
