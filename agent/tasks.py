import logging
from uuid import UUID

from celery import shared_task
from kombu.exceptions import OperationalError

from agent.runner import run_turn

logger = logging.getLogger(__name__)


@shared_task(name="agent.answer")
def answer(turn_id: str, attempt: int) -> None:
    run_turn(UUID(turn_id), attempt)


def enqueue(turn_id: UUID, attempt: int) -> None:
    try:
        answer.apply_async((str(turn_id), attempt), retry=False)
    except OperationalError as error:
        logger.warning("The broker is down; the turn is stored and will be queued when its lease ends: %s", error)
