import pytest
from pydantic_ai import ModelRequest

from agent import llm
from agent.llm.budgets import TurnTokens
from agent.llm.metering import ask_json
from agent.models import ModelUse
from catalog.cancellation import Cancellation
from tests.support.model_server import Fail, Say, call

SCHEMA = {
    "type": "object",
    "properties": {"sales": {"type": "string", "enum": ["revenue", "none"]}},
    "required": ["sales"],
}


def meanings(shop):
    messages = [ModelRequest.user_text_prompt("What does it mean?")]
    options = {"name": "word_meanings", "spent": TurnTokens(), "cancellation": Cancellation(), "max_tokens": 50}
    return ask_json(shop.mina, llm.active_model(), messages, SCHEMA, **options)


@pytest.mark.parametrize("name", ["ollama:smollm3", "ollama:qwen3:8b", "openai:scripted"])
def test_the_schema_is_the_response_format_and_not_part_of_the_prompt(shop, model, settings, name):
    settings.STEWARD_MODEL = name
    model.meanings.append({"sales": "revenue"})
    assert meanings(shop) == {"sales": "revenue"}
    [request] = model.meaning_requests
    assert request["response_format"]["json_schema"]["schema"]["properties"] == SCHEMA["properties"]
    assert (request["messages"], request["temperature"]) == ([{"role": "user", "content": "What does it mean?"}], 0)
    assert (model.requests, ModelUse.objects.count()) == ([], 1)


def test_a_reasoning_model_gets_no_temperature(shop, model, settings):
    settings.STEWARD_MODEL = "openai:gpt-5.5"
    assert meanings(shop) == {}
    assert "temperature" not in model.meaning_requests[0]


def test_a_server_that_rejects_schemas_is_offered_a_tool(shop, model):
    model.meanings += [Fail(400, "This response_format type is unavailable now"), call("word_meanings", sales="none")]
    assert meanings(shop) == {"sales": "none"}
    assert not {"response_format", "temperature"} & set(model.meaning_requests[1])


@pytest.mark.parametrize("reply", ["Revenue, I think.", "[1]", "", Say('{"sales": "rev', finish="length")])
def test_a_reply_that_is_no_json_object_is_none(shop, model, reply):
    model.meanings.append(reply)
    assert meanings(shop) is None
