"""The part of a user's admin page where an admin says who they are at the provider."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest

from governance.models import Identity
from portal.admin.curated import CuratedInline


class IdentityInline(CuratedInline):
    model = Identity
    fields = ["issuer", "subject"]
    per_page = 0

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "issuer" and settings.STEWARD_OIDC:
            kwargs["initial"] = settings.STEWARD_OIDC.issuer
        return super().formfield_for_dbfield(db_field, request, **kwargs)
