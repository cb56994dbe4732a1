"""Sends tasks whose work is on record already, and says how long a worker may hold one."""

import logging
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.STEWARD_LEASE_SECONDS)


def enqueue(task: Any, *arguments: object) -> None:
    """A broker that is down loses nothing: a sweep sends the task again."""
    try:
        task.apply_async(arguments, retry=False)
    except OperationalError as error:
        logger.warning("The broker is down; %s is stored and will be queued later: %s", task.name, error)
