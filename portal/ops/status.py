"""Whether each thing that Steward depends on works right now."""

from dataclasses import dataclass
from functools import partial

from django.conf import settings
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent.llm.endpoints import answering_models, judge_model
from agent.models import ChatModel
from catalog.cancellation import Cancellation
from catalog.engines import engine_for
from catalog.errors import StewardError
from governance.access import marts
from governance.actors import Actor, require_role
from governance.models import Role
from governance.models.operations import Heartbeat
from governance.runtime.db import release_connection
from governance.workbench.delivery.recipients import CHANNELS
from governance.workbench.models.delivery import Channel, Delivery
from portal.ops import health, heartbeat
from portal.ops.health import Probe, faults

PATIENCE = 4  # seconds
MODEL_KEPT, SOURCE_KEPT = 60, 15  # seconds; a model's answer costs tokens


class Kind(models.TextChoices):
    STORAGE = "storage", gettext_lazy("Storage")
    PROCESS = "process", gettext_lazy("Processes")
    MODEL = "model", gettext_lazy("Model")
    JUDGE = "judge", gettext_lazy("Judge")
    EMBEDDINGS = "embeddings", gettext_lazy("Embeddings")
    DELIVERY = "delivery", gettext_lazy("Notifications")
    SOURCE = "source", gettext_lazy("Sources")


class State(models.TextChoices):
    OK = "ok", gettext_lazy("Working")
    WAITING = "waiting", gettext_lazy("No answer yet")
    DOWN = "down", gettext_lazy("Down")
    OFF = "off", gettext_lazy("Not set up")


LABELS = {
    (Kind.STORAGE, "database"): gettext_lazy("Database"),
    (Kind.STORAGE, "disk"): gettext_lazy("Disk"),
    (Kind.STORAGE, "redis"): "Redis",
    (Kind.STORAGE, "marts"): gettext_lazy("Data marts"),
    (Kind.PROCESS, heartbeat.WEB): gettext_lazy("Web server"),
    (Kind.PROCESS, heartbeat.CHAT): gettext_lazy("Chat workers"),
    (Kind.PROCESS, heartbeat.AWAITED_QUEUE): gettext_lazy("Query workers"),
    (Kind.PROCESS, heartbeat.JOBS): gettext_lazy("Job workers"),
    (Kind.PROCESS, heartbeat.BEAT): gettext_lazy("Scheduler (beat)"),
    **{(Kind.DELIVERY, name): label for name, label in Channel.choices},
}


@dataclass
class Part:
    kind: Kind
    name: str
    state: State = State.OK
    detail: str = ""
    probe: Probe | None = None  # decides the state, unless that is known already

    @property
    def label(self) -> str:
        return str(LABELS.get((self.kind, self.name), self.name))


def status(actor: Actor) -> list[Part]:
    require_role(actor, Role.ADMIN)
    processes = list(heartbeat.living())
    parts = [
        *_storage(),
        *(_role(role, processes) for role in heartbeat.ROLES),
        *_models(),
        _embeddings(processes),
        *map(_channel, Channel),
        *_sources(actor, processes),
    ]
    asked = [(part, part.probe) for part in parts if part.probe]
    release_connection()
    for (part, _probe), fault in zip(asked, faults([probe for _part, probe in asked], PATIENCE), strict=True):
        if fault is None:
            part.state, part.detail = State.WAITING, _("Steward is still asking. Look again in a moment.")
        elif fault:
            part.state, part.detail = State.DOWN, fault
    return parts


def _storage() -> list[Part]:
    parts = [Part(Kind.STORAGE, str(probe.key), probe=probe) for probe in [*health.services(), health.room()]]
    try:
        url = marts.require_store()
    except StewardError as error:
        return [*parts, Part(Kind.STORAGE, "marts", State.OFF, error.message)]
    # The embedded store is a file that the first mart makes.
    return [*parts, Part(Kind.STORAGE, "marts", probe=_connecting(url) if settings.STEWARD_MART_URL else None)]


def _role(role: str, processes: list[Heartbeat]) -> Part:
    if names := [process.name for process in processes if role in process.roles]:
        return Part(Kind.PROCESS, role, detail=", ".join(names))
    message = _("No process has reported this role in the last %(seconds)d seconds.")
    return Part(Kind.PROCESS, role, State.DOWN, message % {"seconds": heartbeat.SILENCE.seconds})


def _models() -> list[Part]:
    answering = [_model(Kind.MODEL, model) for model in answering_models()]
    judge = judge_model()
    return [
        *(answering or [Part(Kind.MODEL, "", State.OFF, _("Only certified questions are answered."))]),
        _model(Kind.JUDGE, judge) if judge else Part(Kind.JUDGE, "", State.OFF, _("Proposals get no judge's score.")),
    ]


def _model(kind: Kind, model: ChatModel) -> Part:
    key = (str(model), model.base_url, model.api_key)
    return Part(kind, str(model), probe=Probe(key, partial(_greet, model), MODEL_KEPT))


def _greet(model: ChatModel) -> None:
    from pydantic_ai import ModelRequest  # takes a second to import

    from agent.llm.streaming import ask

    ask(model, [ModelRequest.user_text_prompt("This is a connection test. Say OK.")], [], cancellation=Cancellation())


def _embeddings(processes: list[Heartbeat]) -> Part:
    part = partial(Part, Kind.EMBEDDINGS, settings.STEWARD_EMBEDDING_MODEL)
    states = {process.embeddings for process in processes} - {""}
    if failed := [process.name for process in processes if process.embeddings == "failed"]:
        message = _("It did not load in %(processes)s, where search is by keyword only. The log has the cause.")
        return part(State.DOWN, message % {"processes": ", ".join(failed)})
    if settings.STEWARD_EMBEDDING_MODEL.casefold() == "none" and states <= {"off"}:
        return Part(Kind.EMBEDDINGS, "", State.OFF, _("Search is by keyword only."))
    return part() if states == {"loaded"} else part(State.WAITING, _("Not every worker has loaded it."))


def _channel(channel: Channel) -> Part:
    """It goes by the latest message, as there is no way to ask without sending one."""
    part = partial(Part, Kind.DELIVERY, channel.value)
    if not CHANNELS[channel].is_set_up():
        return part(State.OFF)
    tried = Delivery.objects.filter(channel=channel, tries__gt=0).exclude(status=Delivery.Status.SKIPPED).first()
    return part(State.DOWN, tried.error) if tried and tried.error and tried.status != Delivery.Status.SENT else part()


def _sources(actor: Actor, processes: list[Heartbeat]) -> list[Part]:
    parts = []
    for source in actor.stewarded_sources():
        if lacking := [process.name for process in processes if source.pk in process.lacks]:
            message = _("Its file is missing for %(processes)s. Every machine needs it at the same path.")
            parts.append(Part(Kind.SOURCE, source.name, State.DOWN, message % {"processes": ", ".join(lacking)}))
        else:
            parts.append(Part(Kind.SOURCE, source.name, probe=_connecting(source.url)))
    return parts


def _connecting(url: str) -> Probe:
    return Probe(url, lambda: engine_for(url).check(), SOURCE_KEPT)
