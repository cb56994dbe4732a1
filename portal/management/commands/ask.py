import json
import re
import sys
import threading
import time
from typing import Any
from uuid import UUID

from django.core.management import CommandError
from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.journal import leases
from agent.models import Turn
from agent.runner import run_turn
from agent.turns import confirmations, events, services
from governance.actors import Actor
from portal.management.terminal import WAITING, UserCommand, failure, on_interrupt, printable
from portal.runtime.scheduler import WATCH_INTERVAL


class Command(UserCommand):
    help = "Ask a question as a user. It needs no running server."
    text_help = "The question."

    def act(self, actor: Actor, text: str, source: str) -> None:
        started = services.start_turn(actor, services.Question(text, source=source))
        turn = _settled(actor, started.pk, started.attempt)
        while turn["status"] == Turn.Status.WAITING and sys.stdin.isatty() and not self.as_json:
            card = turn["actions"][0]
            self._print_card(card)
            self.stderr.write(_("Do this? [y/N]"), style_func=str, ending=" ")
            self.stderr.flush()
            approve = sys.stdin.readline().strip().lower() in ("y", "yes")
            attempt = services.get_turn(actor, started.pk).attempt  # read first: a worker may claim it at once
            confirmations.decide(actor, card["id"], approve)
            turn = _settled(actor, started.pk, attempt)

        if self.as_json:
            self.print_json(turn)
        else:
            self._print_answer(turn)
        if turn["status"] == Turn.Status.WAITING:
            message = _("This waits for confirmation, and has not been done. Confirm it in chat, or ask at a terminal.")
            raise CommandError(message, returncode=WAITING)
        if turn["status"] != Turn.Status.DONE:
            raise failure(**turn["error"] or {"code": "cancelled", "message": _("Stopped.")})

    def _print_answer(self, turn: dict[str, Any]) -> None:
        for result in turn["results"]:
            self.print_result(result)
            self.stdout.write()
        for line in turn["text"].splitlines():
            self.stdout.write(printable(re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", line)))  # without Markdown's escapes
        for caveat in turn["caveats"]:
            self.note(caveat)
        for question in turn["suggestions"]:
            self.note(_("You can ask: %(question)s") % {"question": question})
        for card in turn["actions"]:
            self._print_card(card)

    def _print_card(self, card: dict[str, Any]) -> None:
        self.note(card["tool"])
        for name, value in card["arguments"].items():
            self.note(f"  {name}: {json.dumps(value, ensure_ascii=False)}")


def _settled(actor: Actor, turn_id: UUID, attempt: int) -> dict[str, Any]:
    """Be the turn's worker, or wait for the one that took it first."""
    ended, interrupted = threading.Event(), threading.Event()
    threading.Thread(target=_keep, args=(actor, turn_id, ended, interrupted), daemon=True).start()
    try:
        with on_interrupt(interrupted.set):
            run_turn(turn_id, attempt)
            while (turn := services.get_turn(actor, turn_id)).status == Turn.Status.RUNNING:
                if turn.lease_until and turn.lease_until < timezone.now():  # that worker has died
                    run_turn(turn_id, turn.attempt)
                time.sleep(WATCH_INTERVAL)
    finally:
        ended.set()
    return events.show_turn(actor, turn_id)


def _keep(actor: Actor, turn_id: UUID, ended: threading.Event, interrupted: threading.Event) -> None:
    """Not the usual keeper: that would sweep other people's work into a process that is about to end."""
    while not ended.wait(WATCH_INTERVAL):
        if interrupted.is_set():
            services.cancel_turn(actor, turn_id)
        leases.watch(renew=True)
    connection.close()
