"""When a model is down, its standby gets the call."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from pydantic_ai import exceptions

from agent.llm import endpoints, errors
from agent.llm.endpoints import standbys
from agent.models import ChatModel
from catalog.errors import StewardError
from governance import audit
from governance.actors import Actor

T = TypeVar("T")
UNFIT = {"context_too_small", "model_misconfigured"}  # a standby that says so is passed over
ABOUT_THE_REQUEST = {400, 413, 422}  # some providers' content filters answer so


class Failover:
    """The models for one piece of work, whose prompt was built for `first`. It stays with the one that answered."""

    def __init__(self, actor: Actor, first: ChatModel) -> None:
        self._actor, self._first, self._current = actor, first, first

    def run(self, attempt: Callable[[ChatModel], T]) -> T:
        """If no model answers, raise the first outage."""
        failures: list[StewardError] = []
        for model in self._candidates():
            self._switch_to(model)
            try:
                answer = attempt(model)
            except StewardError as error:
                if _is_outage(error):
                    endpoints.note_failure(model, error.code)
                elif model is self._first or error.code not in UNFIT:
                    raise
                failures.append(error)
            else:
                endpoints.note_answer(model)
                return answer
        raise next(filter(_is_outage, failures), failures[0])

    def _candidates(self) -> Iterator[ChatModel]:
        """Those that are resting come last. While the current one answers, the others are not even looked up."""
        current, resting = self._current, []

        def in_order() -> Iterator[ChatModel]:
            yield current
            others = [self._first, *standbys(self._first)]
            yield from (model for model in others if endpoints.address(model) != endpoints.address(current))

        for model in in_order():
            if endpoints.take_try(model):
                yield model
            else:
                resting.append(model)
        yield from resting

    def _switch_to(self, model: ChatModel) -> None:
        left, self._current = self._current, model
        if model is not left:
            code = endpoints.fault_of(left)
            audit.record(self._actor, audit.Event.MODEL_SWITCHED, before=str(left), after=str(model), code=code)


def _is_outage(error: StewardError) -> bool:
    match error.code, error.__cause__:
        case "model_timeout" | "model_rate_limited", _:
            return True
        case "model_unavailable", cause if errors.lacks_credit(cause):  # Anthropic says so with a 400
            return True
        case "model_unavailable", exceptions.ModelHTTPError(status_code=status):
            return status not in ABOUT_THE_REQUEST
        case "model_unavailable", cause:
            return not isinstance(cause, exceptions.ContentFilterError | exceptions.ModelRequestRejectedError)
    return False
