"""What to offer in an empty chat."""

from django.utils import translation
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agent import llm
from agent.page_context import read_context
from agent.page_context.suggestions import MOST, certified_questions, commands_for, questions_for
from governance.access import access_of
from governance.actors import Door
from portal.api.chat import TAGS
from portal.api.page_context import ContextField
from portal.api.serializers import Body
from portal.doors import actor_of


class SourceChoiceSerializer(Body):
    source = serializers.CharField(max_length=64, required=False, allow_blank=True)  # type: ignore[assignment]


class PlaceSerializer(SourceChoiceSerializer):
    context = ContextField()  # type: ignore[assignment]


class ReadableSourceSerializer(Body):
    name = serializers.CharField()
    description = serializers.CharField()


class SuggestedCommandSerializer(Body):
    title = serializers.CharField()
    tool = serializers.CharField()
    arguments = serializers.DictField()


class SuggestionsSerializer(Body):
    questions = serializers.ListField(child=serializers.CharField())
    commands = SuggestedCommandSerializer(many=True, help_text="Tools to run as they are. They need no model.")
    sources = ReadableSourceSerializer(many=True)
    has_model = serializers.BooleanField()
    page = serializers.CharField(help_text="The title of the context's page.")
    context = serializers.DictField(help_text="Without the names that the caller may not see.")  # type: ignore[assignment]


@extend_schema(methods=["GET"], tags=TAGS, parameters=[SourceChoiceSerializer], responses=SuggestionsSerializer)
@extend_schema(methods=["POST"], tags=TAGS, request=PlaceSerializer, responses=SuggestionsSerializer)
@api_view(["GET", "POST"])
def suggestions(request: Request) -> Response:
    """Questions to ask, and the sources that the caller can read. A POST fits them to a page, and changes nothing."""
    actor = actor_of(request, Door.REST)
    access = access_of(actor)
    if request.method == "POST":
        place = PlaceSerializer.read(request.data)
    else:
        place = SourceChoiceSerializer.read(request.query_params)
    context = read_context(access, place.get("context", {}))
    has_model = llm.active_model() is not None
    commands = commands_for(actor, access, context)
    language = translation.get_language()
    source = place.get("source", "")
    questions = questions_for(access, context, language, source=source, has_model=has_model)
    if not questions and not commands:
        questions = certified_questions(access, context, language, source)
    return Response(
        {
            "questions": questions[: MOST - len(commands)],
            "commands": list(map(vars, commands)),
            "sources": [{"name": each.name, "description": each.description} for each in access.sources.values()],
            "has_model": has_model,
            "page": str(context.page.title) if context.page else context.text("page"),
            "context": context.values,
        }
    )
