"""Queues Celery tasks for work that is already stored in the database."""

import logging
from typing import Any

from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)


def enqueue(task: Any, *arguments: object) -> None:
    """A broker that is down loses nothing: a sweep sends the task again."""
    try:
        task.apply_async(arguments, retry=False)
    except OperationalError as error:
        logger.warning("The broker is down; %s is stored and will be queued later: %s", task.name, error)
