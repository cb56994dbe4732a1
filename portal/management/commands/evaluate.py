from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils.translation import gettext as _

from agent import llm
from agent.evaluation import reports, runs
from agent.models.evaluation import EvaluationRun, Verdict
from catalog.cancellation import Cancellation
from catalog.errors import Invalid, StewardError
from catalog.search import embedding
from catalog.sql.types import Kind
from fewshot.evaluation.cases import read_cases
from fewshot.models import EvaluationCase
from governance.actors import Actor
from portal.http.uploads import read_text
from portal.management import server
from portal.management.terminal import UserCommand, actor_named, failure, on_interrupt, printable, table

TOO_LOW = 4  # an exit status of its own, so that CI can tell it from an outage
BAR = 30


def share(text: str) -> float:
    if not 0 <= (number := float(text)) <= 1:
        raise ArgumentTypeError("give a number from 0 to 1, such as 0.9")
    return number


class Command(UserCommand):
    help = "Measure accuracy on a file of questions with answer keys. It needs no running server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", type=Path, metavar="FILE", help="JSON Lines: db, question and gold_sql on each line.")
        add("--user", required=True, help="Whose grants to use.")
        add("--model", action="append", dest="models", metavar="PROVIDER:NAME", help="Give it twice to compare two.")
        add("--examples", choices=["on", "off", "both"], default="on", help="With both, compare off and on.")
        add("--min-accuracy", type=share, default=0, help=f"Exit with {TOO_LOW} if a run's accuracy is below this.")
        add("--resume", action="store_true", help="Go on with this same command's last runs, if they are unfinished.")
        add("--json", action="store_true", dest="as_json", help="Print the reports, with every case, as JSON.")

    def handle(self, *args: Any, **options: Any) -> None:
        server.migrate()
        self.operator = Actor.operator()
        try:
            prepared = self._prepare(options)
            self._finish(prepared)
        except StewardError as error:
            if options["as_json"]:
                self.print_json({"code": error.code, "message": error.message})
            raise failure(error.code, error.message) from None

        found = {run: reports.report(self.operator, run) for run in prepared}
        changed = {run: reports.changes(self.operator, prepared[0], run) for run in prepared[1:]}
        if options["as_json"]:
            self.print_json({"runs": [self._as_json(run, found[run], changed.get(run)) for run in prepared]})
        else:
            for run in prepared:
                self._print(run, found[run], changed.get(run))
        lowest = min(report.total.accuracy for report in found.values())
        if lowest < options["min_accuracy"]:
            figures = {"accuracy": f"{lowest:.2%}", "least": f"{options['min_accuracy']:.2%}"}
            raise CommandError(_("Accuracy is %(accuracy)s, below %(least)s.") % figures, returncode=TOO_LOW)

    def _prepare(self, options: dict[str, Any]) -> Sequence[EvaluationRun]:
        user = actor_named(options["user"]).user
        cases = [case for path in options["files"] for case in self._read(path)]
        name = printable(", ".join(path.name for path in options["files"]))[:200]
        wanted = [
            EvaluationRun(name=name, user=user, model=printable(model), examples=examples)
            for model in dict.fromkeys(options["models"] or [str(llm.active_model() or "")])
            for examples in {"on": [True], "off": [False], "both": [False, True]}[options["examples"]]
        ]
        if not wanted[0].model:
            self.note(_("No model is connected, so only certified answers are measured."))
        return runs.prepare_runs(self.operator, wanted, cases, resume=options["resume"])

    def _read(self, path: Path) -> list[EvaluationCase]:
        try:
            with path.open("rb") as file:
                return list(read_cases(read_text(file), self.operator.stewarded_sources()).values())
        except OSError as error:
            raise Invalid(f"{path}: {error.strerror}") from error
        except Invalid as error:
            raise Invalid(f"{path}: {error.message}", code=error.code) from error

    def _finish(self, prepared: Sequence[EvaluationRun]) -> None:
        cancellation = Cancellation()
        try:
            with on_interrupt(cancellation.request):
                for run in prepared:
                    while not run.finished_at:
                        if embedder := embedding.embedder():  # or the first questions would be searched by keyword
                            embedder.jobs.join()
                        cancellation.check()
                        runs.advance(self.operator, run, cancellation)
                        self._show_progress(*runs.progress(run))
        except StewardError:
            self.note(_("The verdicts so far are kept. To go on, repeat the command with --resume."))
            raise

    def _show_progress(self, done: int, total: int) -> None:
        if self.stderr.isatty():
            bar = f"[{'#' * (BAR * done // max(total, 1)):<{BAR}}] {done}/{total}"
            self.stderr.write(bar, style_func=str, ending="\r" if done < total else "\n")

    def _as_json(self, run: EvaluationRun, report: reports.Report, changes: reports.Changes | None) -> dict[str, Any]:
        results = list(map(asdict, reports.lines(self.operator, run)))
        setup = {"id": run.pk, "model": run.model, "examples": run.examples}
        return {**setup, **asdict(report), "changes": changes and asdict(changes), "results": results}

    def _print(self, run: EvaluationRun, report: reports.Report, changes: reports.Changes | None) -> None:
        def say(text: str = "") -> None:
            self.stdout.write(printable(text))

        heading = _("%(run)s: %(model)s, with examples") if run.examples else _("%(run)s: %(model)s, without examples")
        say(heading % {"run": run, "model": run.model or _("no model")})
        for line in reports.lines(self.operator, run):
            if line.verdict != Verdict.RIGHT:
                say(f"  {Verdict(line.verdict).label}: {line.id or line.question}: {line.explanation}")
        say()
        names = [_("Accuracy"), "95%", _("Cases"), *Verdict.labels, _("Model calls"), _("Tokens"), _("Seconds")]
        columns = [{"name": _("Category"), "type": Kind.TEXT}, *({"name": str(n), "type": Kind.FLOAT} for n in names)]
        self.stdout.write("\n".join(table({"columns": columns, "rows": list(map(_row, report.tallies))})))
        if report.total.empty_keys:
            message = _("Keys with an empty result, which a wrong query can match by chance: %(count)d.")
            say(message % {"count": report.total.empty_keys})
        if changes:
            counts = {"fixed": len(changes.fixed), "broken": len(changes.broken)}
            say(_("Against the first run: %(fixed)d fixed and %(broken)d broken.") % counts)
            for sign, changed in (("+", changes.fixed), ("-", changes.broken)):
                for line in changed:
                    say(f"  {sign} {line.id or line.question}")
        say()


def _row(tally: reports.Tally) -> list[object]:
    verdicts = [getattr(tally, verdict) for verdict in Verdict.values]
    shares = [tally.percentage, tally.interval]
    return [tally.name, *shares, tally.cases, *verdicts, tally.calls, tally.tokens, f"{tally.seconds:.1f}"]
