"""The Celery app. Its tasks are the same whether the worker is embedded or a process of its own."""

from typing import Any

import celery
from celery.signals import setup_logging
from django.db import close_old_connections


class Task(celery.Task):
    def after_return(self, *outcome: Any) -> None:
        # In place of Celery's Django fixup, which would reopen SQLite for every task.
        close_old_connections()


@setup_logging.connect
def _keep_djangos_logging(**signal: Any) -> None:
    """With a receiver here, Celery adds no handlers of its own, which would go around the log's filter."""


def make_app() -> celery.Celery:
    made = celery.Celery("steward", fixups=[], task_cls=Task, set_as_current=False)
    made.config_from_object("django.conf:settings", namespace="CELERY")
    return made


app = make_app()
app.set_default()
