from django.conf import settings
from django.urls import reverse


def incident_url(incident_id: int) -> str:
    """Empty if Steward has not been told its own address."""
    return settings.STEWARD_URL and settings.STEWARD_URL + reverse("incident", args=[incident_id])
