"""The bodies of the query and chat calls. The websocket takes the same."""

import json
import math
from typing import Any, TypeVar

import pydantic
from django.utils.translation import gettext as _
from rest_framework import serializers

from agent.models import Thread, Turn
from agent.models.traces import COMMENT_CHARS, Rating
from agent.tool_registry import Tool
from agent.turns.services import Question
from catalog.errors import Invalid
from catalog.semantic.records import RecordRequest
from catalog.semantic.requests import MetricRequest
from catalog.sql.types import Kind
from fewshot.models import NOTE_CHARS, QUESTION_CHARS
from portal.api.errors import ErrorSerializer, invalid

Model = TypeVar("Model", bound=pydantic.BaseModel)
FAULTS_LISTED = 5


CONTEXT_CHARS = 8000
SQL_CHARS = 100_000


class ContextField(serializers.DictField):
    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True, help_text="A flat object about the user's page.")

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        context = super().to_internal_value(data)
        for value in context.values():
            if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
                raise serializers.ValidationError(_("Give only text, numbers and true or false."))
        if len(str(context.get("sql"))) > SQL_CHARS:
            message = _("Its SQL can have at most %(limit)d characters.")
            raise serializers.ValidationError(message % {"limit": SQL_CHARS})
        rest = {key: value for key, value in context.items() if key != "sql"}
        if len(json.dumps(rest, ensure_ascii=False)) > CONTEXT_CHARS:
            raise serializers.ValidationError(_("It can have at most %(limit)d characters.") % {"limit": CONTEXT_CHARS})
        return context


def validated(serializer: type[serializers.Serializer[Any]], data: Any, **options: Any) -> dict[str, Any]:
    """Return the checked values without those that are null, or raise `Invalid`."""
    body = serializer(data=data, **options)
    if not body.is_valid():
        raise invalid(body.errors)
    return {name: value for name, value in body.validated_data.items() if value is not None}


def parsed(model: type[Model], data: Any) -> Model:
    """As `validated`, for a body that a pydantic model declares. It is strict, so that 0 is not taken for a date."""
    given = {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data
    try:
        return model.model_validate_json(json.dumps(given, default=str), strict=True)
    except pydantic.ValidationError as error:
        faults = ((".".join(map(str, each["loc"]))[:100], each["msg"]) for each in error.errors()[:FAULTS_LISTED])
        raise Invalid(" ".join(f"{place or 'body'}: {text}." for place, text in faults)) from None


class Body(serializers.Serializer[Any]):
    """A body that is checked, or described for OpenAPI, without a model behind it."""

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        return validated(cls, data)


class QuerySerializer(Body):
    source = serializers.CharField(max_length=64)  # type: ignore[assignment]
    sql = serializers.CharField(trim_whitespace=False)


class QuestionSerializer(Body):
    message = serializers.CharField(required=False)
    tool = serializers.CharField(required=False, max_length=100, help_text="Runs this tool, in place of a message.")
    arguments = serializers.DictField(required=False, help_text="The tool's.")
    query = serializers.DictField(required=False, help_text="A metric query or a list. The message is its caption.")
    thread_id = serializers.UUIDField(required=False, allow_null=True)
    source = serializers.CharField(max_length=64, required=False, allow_blank=True, allow_null=True)  # type: ignore[assignment]
    context = ContextField()  # type: ignore[assignment]
    idempotency_key = serializers.CharField(max_length=200, required=False, allow_blank=True, allow_null=True)

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if ("message" in body) == ("tool" in body) or {"query", "tool"} <= body.keys():
            raise serializers.ValidationError(_("Give either a message or a tool."))
        if "query" in body:
            tool, form = ("list_records", RecordRequest) if "list" in body["query"] else ("query_metric", MetricRequest)
            query = parsed(form, body.pop("query")).model_dump(mode="json", exclude_unset=True)
            body["command"] = {"tool": tool, "arguments": query, "built": True}
        command = {"tool": body.pop("tool", ""), "arguments": body.pop("arguments", {})}
        return body if "message" in body else body | {"message": f"/{command['tool']}", "command": command}

    @classmethod
    def question(cls, data: Any) -> Question:
        return Question(**cls.read(data))


class ConfirmationSerializer(Body):
    action_id = serializers.UUIDField()
    approve = serializers.BooleanField()


class ActionSerializer(Body):
    id = serializers.UUIDField()
    tool = serializers.CharField()
    arguments = serializers.DictField()
    expires_at = serializers.DateTimeField()


class ToolSerializer(Body):
    name = serializers.CharField()
    title = serializers.CharField()
    description = serializers.SerializerMethodField()
    keywords = serializers.CharField(source="titles", help_text="Its title in every language.")
    tier = serializers.IntegerField()
    schema = serializers.SerializerMethodField(help_text="The JSON Schema of its arguments.")

    # Models read these texts in English, and people in their own language.
    def get_description(self, tool: Tool) -> str:
        return _(tool.description)

    def get_schema(self, tool: Tool) -> dict[str, Any]:
        fields = {
            name: field | ({"description": _(field["description"])} if "description" in field else {})
            for name, field in tool.schema["properties"].items()
        }
        return tool.schema | {"properties": fields}


class FormatSerializer(Body):
    style = serializers.CharField(help_text="number, currency, or percent for a fraction.")  # type: ignore[assignment]
    currency = serializers.CharField(help_text="ISO 4217.")
    decimals = serializers.IntegerField(allow_null=True)
    unit = serializers.CharField()
    compact = serializers.BooleanField(help_text="As 1.2M, or 120만.")


class ResultColumnSerializer(Body):
    name = serializers.CharField()
    type = serializers.ChoiceField([kind.value for kind in Kind])
    role = serializers.CharField(
        required=False,
        help_text="In a result of metrics: time, dimension, metric, earlier, change, change_percent, share,"
        " running_total, total or earlier_total.",
    )
    format = FormatSerializer(required=False, allow_null=True, help_text="How to show a figure.")
    period = serializers.CharField(required=False, help_text="A grain, weekday or month_of_year.")
    unfinished = serializers.DateField(required=False, allow_null=True, help_text="The period that is incomplete.")
    additive = serializers.BooleanField(required=False, allow_null=True, help_text="Whether its rows can be added up.")


class ResultSerializer(Body):
    sql = serializers.CharField(help_text="As asked, not as rewritten.")
    columns = ResultColumnSerializer(many=True)
    rows = serializers.ListField(child=serializers.ListField(child=serializers.JSONField(allow_null=True)))
    truncated = serializers.BooleanField()
    query = serializers.DictField(required=False, help_text="The metric query that it was compiled from, if any.")


class QueryResultSerializer(ResultSerializer):
    caveats = serializers.ListField(child=serializers.CharField())


class StoredResultSerializer(ResultSerializer):
    id = serializers.UUIDField()
    deferred = serializers.BooleanField(required=False, help_text="Its rows are left out. Read them by its `id`.")
    chart = serializers.DictField(required=False, help_text="The chart that was asked for or edited, if any.")
    title = serializers.CharField(required=False, help_text="Its question, if an earlier message asked that.")
    source = serializers.CharField()  # type: ignore[assignment]


class StepSerializer(Body):
    call = serializers.CharField()
    tool = serializers.CharField()
    arguments = serializers.DictField()
    ok = serializers.BooleanField(allow_null=True)
    error = serializers.CharField(allow_null=True)


class CitationSerializer(Body):
    kind = serializers.CharField()
    title = serializers.CharField()
    link = serializers.CharField()


class TurnSerializer(Body):
    thread_id = serializers.UUIDField()
    turn_id = serializers.UUIDField()
    seq = serializers.IntegerField(help_text="The number of the turn's latest event.")
    created_at = serializers.DateTimeField()
    message = serializers.CharField()
    command = serializers.DictField(allow_null=True, help_text="`{tool, arguments}`, if it ran a tool or a `query`.")
    status = serializers.ChoiceField(Turn.Status.values)
    route = serializers.ChoiceField(Turn.Route.values)
    text = serializers.CharField(help_text="Markdown.")
    results = StoredResultSerializer(many=True)
    steps = StepSerializer(many=True)
    actions = ActionSerializer(many=True)
    confidence = serializers.ChoiceField(Turn.Confidence.values)
    caveats = serializers.ListField(child=serializers.CharField())
    citations = CitationSerializer(many=True)
    suggestions = serializers.ListField(child=serializers.CharField())
    error = ErrorSerializer(allow_null=True)
    helpful = serializers.BooleanField(allow_null=True)
    in_inbox = serializers.BooleanField(help_text="Stewards may read its question and its trace.")
    withheld = serializers.BooleanField(help_text="The caller's access has changed since; ask again.")


class RatingSerializer(Body):
    helpful = serializers.BooleanField()
    reason = serializers.ChoiceField(Rating.Reason.choices, required=False, allow_blank=True, allow_null=True)
    comment = serializers.CharField(max_length=COMMENT_CHARS, required=False, allow_blank=True, allow_null=True)


class ExampleProposalSerializer(Body):
    question = serializers.CharField(
        max_length=QUESTION_CHARS,
        required=False,
        allow_blank=True,
        help_text="The turn's own, unless it is a follow-up.",
    )
    note = serializers.CharField(max_length=NOTE_CHARS, required=False, allow_blank=True)
    result_id = serializers.UUIDField(required=False, help_text="Whose SQL to propose. By default the last one's.")


class ThreadSerializer(serializers.ModelSerializer[Thread]):
    class Meta:
        model = Thread
        fields = ["id", "title", "created_at", "updated_at"]
        read_only_fields = ["id", "created_at", "updated_at"]


class ThreadSearchSerializer(Body):
    q = serializers.CharField(
        required=False, allow_blank=True, max_length=200, help_text="Words in a title or question."
    )
