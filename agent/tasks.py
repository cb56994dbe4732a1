from uuid import UUID

from celery import shared_task

from agent.runner import run_turn
from governance.runtime import queue


@shared_task(name="agent.answer")
def answer(turn_id: str, attempt: int) -> None:
    run_turn(UUID(turn_id), attempt)


def enqueue(turn_id: UUID, attempt: int) -> None:
    queue.enqueue(answer, str(turn_id), attempt)
