"""Says in our own words why a model gave no answer. A provider's can hold keys and addresses, so they are logged."""

import re

from django.utils.translation import gettext as _
from pydantic_ai import exceptions

from catalog.errors import StewardError, TimedOut, Unavailable

# What servers say where pydantic-ai has no category: llama.cpp, vLLM, Ollama, LM Studio and gateways.
_OVERFLOW = re.compile(r"context[ _](size|length|window)|maximum model length|(prompt|input) is too long", re.I)
_NO_CREDIT = re.compile(r"credit balance|insufficient[ _](balance|credits?|quota)|budget has been exceeded", re.I)


def empty() -> StewardError:
    return Unavailable(_("The model returned nothing. Please ask again."), code="model_empty")


def cut_off() -> StewardError:
    return Unavailable(_("The model ran out of room before it finished. Ask for less at once."), code="model_cut_off")


def malformed() -> StewardError:
    message = _("The model wrote a tool call that could not be read. Try putting the question another way.")
    return Unavailable(message, code="model_malformed")


def timed_out(seconds: float) -> StewardError:
    message = _("The model was silent for %(seconds)g seconds. Please ask again.")
    return TimedOut(message % {"seconds": seconds}, code="model_timeout")


def lacks_credit(error: BaseException | None) -> bool:
    return isinstance(error, exceptions.ModelQuotaExceededError) or bool(_NO_CREDIT.search(str(error)))


def overloaded_midway(error: BaseException | None) -> bool:
    """An SDK retries a request that is turned away, but not a stream that reports an error once it is open."""
    passing = exceptions.ModelUnavailableError | exceptions.ModelServerError | exceptions.ModelRateLimitError
    return isinstance(error, passing) and error.in_stream


def explain(error: BaseException, *, began: bool, waited: float) -> StewardError:
    said = str(error)
    match error:
        case exceptions.ModelTimeoutError() | exceptions.ModelRequestTimeout():
            return timed_out(round(waited))
        case exceptions.ModelEmptyResponseError():
            return empty()
        case _ if "error parsing tool call" in said:  # Ollama, with the model's own text after it
            return malformed()
        case _ if lacks_credit(error):
            message = _("The model's account has no credit or quota left. An admin needs to top it up.")
        case exceptions.ModelRateLimitError():
            message = _("The model's provider is limiting requests (429). Wait a moment and ask again.")
            return Unavailable(message, code="model_rate_limited")
        case exceptions.ModelAuthenticationError():
            message = _("The model's provider rejected the API key. An admin needs to check it.")
        case _ if _about_credentials(error):
            message = _("The model's cloud credentials are missing or were rejected. An admin needs to check them.")
        case exceptions.ModelNotFoundError() | exceptions.ModelHTTPError(status_code=404):
            message = _("The model was not found (404). An admin needs to check its name and base URL.")
        case _ if isinstance(error, exceptions.ModelContextWindowExceededError) or _OVERFLOW.search(said):
            message = _("The prompt was too long for the model. An admin needs to set its context size.")
        case _ if "--enable-auto-tool-choice" in said or "--tool-call-parser" in said:
            message = _(
                "The model's server has tools turned off. "
                "An admin needs to start vLLM with --enable-auto-tool-choice and --tool-call-parser."
            )
        case _ if "--jinja" in said:
            message = _("The model's server has tools turned off. An admin needs to start llama.cpp with --jinja.")
        case exceptions.ModelRequestRejectedError() if re.search("/v1/responses|Responses API|ResponsesModel", said):
            message = _("This model uses tools only through the Responses API. An admin needs to choose that provider.")
        case _ if "does not support tools" in said:
            message = _("This model cannot use tools. An admin needs to choose one that can.")
        case exceptions.ModelOverloadedError():
            message = _("The model's provider is overloaded. Wait a moment and ask again.")
        case exceptions.ModelHTTPError(status_code=status) if status < 500:
            message = _("The model's provider answered with an error (%(status)d). The log has the cause.")
            message %= {"status": status}
        case exceptions.ModelHTTPError(status_code=status):
            message = _("The model's provider answered with an error (%(status)d). Please ask again.")
            message %= {"status": status}
        case exceptions.ModelConnectionError() if not began:
            message = _("The model could not be reached. An admin needs to check its address.")
        case _:
            message = _("The model's answer broke off or could not be read. Please ask again.")
    return Unavailable(message, code="model_unavailable")


def _about_credentials(error: BaseException) -> bool:
    """By name, so that neither cloud's SDK has to be imported."""
    names = {kind.__name__ for each in (error, error.__cause__) for kind in type(each).__mro__}
    return bool(names & {"GoogleAuthError", "NoCredentialsError", "CredentialRetrievalError"})
