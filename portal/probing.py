"""Asks several services at once whether they work, and waits only so long for them."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

from django.db import connection
from django.utils import translation
from django.utils.translation import gettext as _

from catalog.errors import StewardError

logger = logging.getLogger(__name__)


class Probe(NamedTuple):
    key: Hashable  # of what is asked. Only one question to it is open at a time, so those that hang do not pile up
    ask: Callable[[], object]
    keep: float = 0  # seconds for which its answer is used again


_asked: dict[Hashable, Future[tuple[str, float]]] = {}  # the fault, and until when that holds
_asking = threading.Lock()


def faults(probes: Sequence[Probe], seconds: float) -> list[str | None]:
    """For each probe: a sentence if it failed, an empty text if it passed, and None if it has not answered yet."""
    language = translation.get_language()
    with _asking:
        for key, answer in list(_asked.items()):
            if answer.done() and answer.result()[1] <= time.monotonic():
                del _asked[key]
        for probe in probes:
            if (probe.key, language) not in _asked:
                answer = _asked[probe.key, language] = Future()
                threading.Thread(target=_run, args=[probe, language, answer], name="probe", daemon=True).start()
        answers = [_asked[probe.key, language] for probe in probes]
    wait(answers, seconds)
    return [answer.result()[0] if answer.done() else None for answer in answers]


def _run(probe: Probe, language: str, answer: Future[tuple[str, float]]) -> None:
    fault = ""
    with translation.override(language):
        try:
            probe.ask()
        except StewardError as error:
            fault = error.message
        except Exception as error:  # each driver has its own, which may name hosts
            logger.warning("A check failed: %r", error)
            fault = _("It does not answer. The log has the cause.")
    answer.set_result((fault, time.monotonic() + probe.keep))
    connection.close()
