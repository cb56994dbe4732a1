import pytest

from agent import llm
from agent.llm.judge import judge
from agent.models import ChatModel, ModelUse
from catalog.cancellation import Cancellation
from catalog.fields import Level
from governance.actors import Actor
from tests.support.model_server import Fail, Say, call

pytestmark = pytest.mark.django_db


@pytest.fixture
def second(model, settings):
    settings.STEWARD_JUDGE, settings.STEWARD_JUDGE_URL = "openai:second", model.url
    return model


def judged(text="SELECT 1", level=Level.INTERNAL):
    return judge(Actor.operator(), "Check it.", {"sql": text}, level=level, cancellation=Cancellation())


def test_the_judge_scores_and_personal_data_goes_neither_way(second):
    second.script(call("submit_score", score=4, confidence="high", reason="Ask sky@example.com."))
    judgement = judged("SELECT 'ada@example.com'")
    assert judgement.headline == "4 of 5, with high confidence"
    assert second.requests[0]["model"] == "second"
    assert "example.com" not in judgement.reason + str(second.requests)
    assert ModelUse.objects.get().model == "openai:second"


@pytest.mark.parametrize(
    "reply", [Fail(400), Say("Fine."), call("submit_score", score=9, confidence="high", reason="")]
)
def test_a_failing_judge_gives_no_score(second, reply):
    second.script(reply)
    assert judged().headline == "Not judged"


def test_nothing_is_sent_above_the_ceiling_or_to_the_model_that_answers(second, settings):
    assert judged(level=Level.CONFIDENTIAL).score is None
    settings.STEWARD_JUDGE = "ollama:lab/Scripted"
    assert (judged().score, second.requests) == (None, [])


def test_a_judge_from_admin_answers_no_questions():
    made = ChatModel.objects.create(provider="ollama", name="second", judges=True)
    assert (llm.active_model(), llm.judge_model()) == (None, made)
