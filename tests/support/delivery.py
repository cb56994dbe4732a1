"""Fixtures that connect the `service` to stand-ins for Slack and GitHub."""

from types import SimpleNamespace

import pytest

from agent.incidents.models.incidents import Service
from governance.models import User
from tests.support.github import GitHub
from tests.support.slack import Slack


def connect(service, stand_in):
    Service.objects.filter(pk=service.pk).update(**stand_in.settings)
    service.refresh_from_db()
    return stand_in


@pytest.fixture
def slack(service, monkeypatch):
    """Each of `people` is the member `U` + their name in capitals. `slack.waits` are the SDK's pauses, not taken."""
    for user in User.objects.all():
        User.objects.filter(pk=user.pk).update(slack_id=f"U{user.username.upper()}")
    with Slack() as stand_in:
        stand_in.waits = []
        monkeypatch.setattr("slack_sdk.http_retry.builtin_handlers.time", SimpleNamespace(sleep=stand_in.waits.append))
        yield connect(service, stand_in)


@pytest.fixture
def github(service, repository):
    with GitHub(repository) as stand_in:
        yield connect(service, stand_in)
