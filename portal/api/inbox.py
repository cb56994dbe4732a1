"""The inbox, traces, and proposing an answer as an example."""

from typing import Any
from uuid import UUID

from rest_framework import serializers

from agent.feedback import inbox, ratings, synonyms, traces
from agent.memory import repeated_repairs
from agent.models.traces import InboxItem, Rating
from governance.actors import require_role
from governance.models import Role
from portal.api.approvals import ApprovalSerializer
from portal.api.errors import ErrorSerializer
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, ExampleProposalSerializer

api = Routes("feedback")


class InboxFilterSerializer(Body):
    state = serializers.ChoiceField(inbox.State.choices, required=False)
    kind = serializers.ChoiceField(InboxItem.Kind.choices, required=False)
    reason = serializers.ChoiceField(Rating.Reason.choices, required=False)
    source = serializers.CharField(max_length=64, required=False)  # type: ignore[assignment]
    q = serializers.CharField(max_length=200, required=False, help_text="Words in the question.")
    days = serializers.IntegerField(min_value=1, max_value=inbox.DAYS_MOST, required=False)
    order = serializers.ChoiceField(inbox.Order.choices, required=False)


class InboxTurnSerializer(Body):
    turn_id = serializers.UUIDField()
    question = serializers.CharField()
    asker = serializers.CharField()
    kind = serializers.ChoiceField(InboxItem.Kind.choices)
    reason = serializers.CharField()
    comment = serializers.CharField()
    at = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)
    closed_by = serializers.CharField()


class InboxGroupSerializer(Body):
    question = serializers.CharField(source="latest.question")
    state = serializers.CharField(help_text="open or closed.")
    reopened = serializers.BooleanField()
    count = serializers.IntegerField()
    askers = serializers.IntegerField()
    kinds = serializers.DictField(child=serializers.IntegerField())
    turns = InboxTurnSerializer(many=True, help_text=f"The newest {inbox.TURNS_SHOWN}.")
    open_ids = serializers.ListField(child=serializers.UUIDField(), help_text="Close these to close the group.")


class InboxClosingSerializer(Body):
    turn_ids = serializers.ListField(child=serializers.UUIDField(), min_length=1, max_length=inbox.OPEN_MOST)


class InboxClosedSerializer(Body):
    closed = serializers.IntegerField()


class ProposedSynonymSerializer(Body):
    id = serializers.CharField()
    word = serializers.CharField()
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    kind = serializers.CharField(help_text="metric or dimension.")
    name = serializers.CharField(source="definition.name")
    askers = serializers.IntegerField()
    turn_ids = serializers.ListField(child=serializers.UUIDField(), help_text="Close these to dismiss it.")


class RepeatedRepairSerializer(Body):
    source = serializers.CharField()  # type: ignore[assignment]
    kind = serializers.CharField()
    fix = serializers.CharField()
    count = serializers.IntegerField()


class TraceFoundSerializer(Body):
    kind = serializers.CharField(help_text="table, term or example.")
    name = serializers.CharField()
    similarity = serializers.FloatField(allow_null=True)
    keywords = serializers.FloatField(allow_null=True, help_text="BM25.")
    left_out = serializers.CharField(help_text="Why it is not in the prompt, if it is not.")


class TraceMessageSerializer(Body):
    role = serializers.CharField()
    text = serializers.CharField()


class TraceCallSerializer(Body):
    call = serializers.CharField()
    tool = serializers.CharField()
    arguments = serializers.DictField()
    seconds = serializers.FloatField(allow_null=True)
    error = ErrorSerializer(allow_null=True)
    output = serializers.CharField(help_text="As the model was told. Empty in another person's trace.")
    prompts = serializers.ListField(
        child=TraceMessageSerializer(many=True), help_text="The first requests that the tool itself made of the model."
    )


class TraceStepSerializer(Body):
    step = serializers.IntegerField()
    model = serializers.CharField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    tokens = serializers.IntegerField(allow_null=True)
    calls = TraceCallSerializer(many=True)


class TraceQuerySerializer(Body):
    source = serializers.CharField()  # type: ignore[assignment]
    sql = serializers.CharField()


class TraceSerializer(Body):
    turn_id = serializers.UUIDField()
    own = serializers.BooleanField()
    notice = serializers.CharField(help_text="What was left out, and why.")
    asker = serializers.CharField()
    question = serializers.CharField()
    follows = serializers.BooleanField(help_text="It continued a thread.")
    created_at = serializers.DateTimeField()
    status = serializers.CharField()
    route = serializers.CharField()
    model = serializers.CharField()
    seconds = serializers.FloatField(allow_null=True)
    tokens = serializers.IntegerField()
    helpful = serializers.BooleanField(allow_null=True)
    reason = serializers.CharField()
    comment = serializers.CharField()
    plan = serializers.DictField(allow_null=True)
    retrieved = TraceFoundSerializer(many=True)
    prompt = TraceMessageSerializer(many=True, help_text="The first request. Later ones add the steps to it.")
    tools = serializers.ListField(child=serializers.CharField())
    steps = TraceStepSerializer(many=True)
    queries = TraceQuerySerializer(many=True)
    error = ErrorSerializer(allow_null=True)
    confidence = serializers.CharField()
    checks = serializers.ListField(child=serializers.CharField())
    text = serializers.CharField(help_text="The answer. Empty in another person's trace.")


@api.get("inbox", query=InboxFilterSerializer, lists=InboxGroupSerializer)
def list_groups(call: Call) -> list[inbox.Group]:
    """List thumbs-down, failed and declined turns in groups of similar questions. For stewards."""
    return call.page(inbox.read_inbox(call.actor, **call.query).groups)


@api.get("inbox/repairs", lists=RepeatedRepairSerializer)
def list_repairs(call: Call) -> list[Any]:
    """List the mistakes that the model keeps making and repairing. For stewards."""
    require_role(call.actor, Role.STEWARD)
    return call.page(repeated_repairs(call.actor))


@api.get("inbox/synonyms", lists=ProposedSynonymSerializer)
def list_synonyms(call: Call) -> list[synonyms.Synonym]:
    """List the words that were not understood, each with what people then chose. For stewards."""
    return call.page(synonyms.proposed_synonyms(call.actor))


@api.post("inbox/synonyms/<str:synonym_id>/accept", returns=ProposedSynonymSerializer)
def accept_synonym(call: Call, synonym_id: str) -> object:
    """Add the word to the synonyms of its metric or dimension, and close its turns."""
    return synonyms.accept_synonym(call.actor, synonym_id)


@api.post("inbox/close", body=InboxClosingSerializer, returns=InboxClosedSerializer)
def close(call: Call) -> object:
    """Mark turns as dealt with. A new turn like them reopens their group."""
    return {"closed": inbox.close_turns(call.actor, **call.body)}


@api.get("ai/agent/turns/<uuid:turn_id>/trace", returns=TraceSerializer)
def trace(call: Call, turn_id: UUID) -> object:
    """Read how a turn was answered: the caller's own, or without its data one in their inbox. This is audited."""
    return traces.open_trace(call.actor, turn_id)


@api.post(
    "ai/agent/turns/<uuid:turn_id>/example", body=ExampleProposalSerializer, returns=ApprovalSerializer, status=202
)
def propose(call: Call, turn_id: UUID) -> object:
    """Send the question and SQL of one of the caller's answers to review, as an example."""
    return ratings.propose_turn(call.actor, turn_id, **call.body)
