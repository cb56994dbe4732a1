"""The SQL editor's calls: saved queries, runs, names to complete, and the model's help."""

from django.urls import path
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from agent.prompts.schema import sql_name, sql_table_name
from agent.turns import events, threads
from agent.turns import services as turns
from catalog.errors import NotFound
from catalog.info import SourceInfo
from catalog.sql.tokens import MAX_LENGTH
from governance.access import Access, access_of
from governance.access.mart_masks import shown_masks
from governance.actors import EntryPoint
from governance.workbench import editor
from governance.workbench.models.queries import NAME_CHARS, EditorRun, SavedQuery
from portal.api.jobs import JobSerializer
from portal.api.pagination import page_of
from portal.api.serializers import Body, TurnSerializer
from portal.http.context import actor_of

TAGS = ["editor"]


class EditorSourceSerializer(Body):
    source = serializers.CharField(max_length=64)  # type: ignore[assignment]


class EditorQuerySerializer(EditorSourceSerializer):
    sql = serializers.CharField(max_length=MAX_LENGTH, trim_whitespace=False)


class SavedQuerySerializer(EditorQuerySerializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=NAME_CHARS)
    updated_at = serializers.DateTimeField(read_only=True)


class ExpectedQuerySerializer(Body):
    name = serializers.CharField(required=False, max_length=NAME_CHARS)
    source = serializers.CharField(required=False, max_length=64)  # type: ignore[assignment]
    sql = serializers.CharField(required=False, max_length=MAX_LENGTH, trim_whitespace=False)


class SavedQueryChangeSerializer(SavedQuerySerializer):
    expected = ExpectedQuerySerializer(
        required=False, help_text="Fields as you last read them. If one has changed since, you get `edit_conflict`."
    )


class SavedQuerySearchSerializer(Body):
    q = serializers.CharField(required=False, allow_blank=True, max_length=200, help_text="Words in a name or its SQL.")


@extend_schema(tags=TAGS)
class SavedQueries(GenericAPIView[SavedQuery]):
    serializer_class = SavedQuerySerializer

    @extend_schema(parameters=[SavedQuerySearchSerializer], responses=SavedQuerySerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the caller's saved queries, by name."""
        words = SavedQuerySearchSerializer.read(request.query_params).get("q", "")
        return page_of(self, editor.find(actor_of(request, EntryPoint.REST), words), SavedQuerySerializer)

    @extend_schema(responses={201: SavedQuerySerializer})
    def post(self, request: Request) -> Response:
        query = editor.save(actor_of(request, EntryPoint.REST), **SavedQuerySerializer.read(request.data))
        return Response(SavedQuerySerializer(query).data, 201)


@extend_schema(tags=TAGS)
class OneSavedQuery(GenericAPIView[SavedQuery]):
    serializer_class = SavedQuerySerializer

    def get(self, request: Request, query_id: int) -> Response:
        return Response(SavedQuerySerializer(editor.get(actor_of(request, EntryPoint.REST), query_id)).data)

    @extend_schema(request=SavedQueryChangeSerializer)
    def patch(self, request: Request, query_id: int) -> Response:
        body = SavedQueryChangeSerializer(data=request.data, partial=True)
        body.is_valid(raise_exception=True)
        query = editor.change(actor_of(request, EntryPoint.REST), query_id, **body.validated_data)
        return Response(SavedQuerySerializer(query).data)

    def delete(self, request: Request, query_id: int) -> Response:
        editor.delete(actor_of(request, EntryPoint.REST), query_id)
        return Response(status=204)


class EditorRunSerializer(serializers.ModelSerializer[EditorRun]):
    source = serializers.CharField()  # type: ignore[assignment]
    job = JobSerializer(allow_null=True)
    error_quotes_data = serializers.SerializerMethodField(help_text="If so, do not pass the error on to a model.")

    class Meta:
        model = EditorRun
        fields = ["id", "source", "sql", "created_at", "refused", "job", "error_quotes_data"]

    def get_error_quotes_data(self, run: EditorRun) -> bool:
        return bool(run.job and run.job.error_fingerprint)


class StartedRunSerializer(EditorRunSerializer):
    long_query = serializers.UUIDField(help_text="Its result is read from there.")

    class Meta(EditorRunSerializer.Meta):
        fields = [*EditorRunSerializer.Meta.fields, "long_query"]


@extend_schema(tags=TAGS)
class Runs(GenericAPIView[EditorRun]):
    serializer_class = EditorRunSerializer

    @extend_schema(responses=EditorRunSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List what the caller has run in the editor, newest first."""
        return page_of(self, editor.runs(actor_of(request, EntryPoint.REST)))

    @extend_schema(request=EditorQuerySerializer, responses={202: StartedRunSerializer})
    def post(self, request: Request) -> Response:
        """Start a long query, and add it to the caller's history."""
        run, query = editor.start_run(actor_of(request, EntryPoint.REST), **EditorQuerySerializer.read(request.data))
        return Response({**self.get_serializer(run).data, "long_query": query.pk}, 202)


@extend_schema(tags=TAGS, responses=EditorRunSerializer)
@api_view(["GET"])
def run(request: Request, run_id: int) -> Response:
    found = editor.get_run(actor_of(request, EntryPoint.REST), run_id)
    return Response(EditorRunSerializer(found, context={"request": request}).data)


class EditorNameSerializer(Body):
    name = serializers.CharField()
    sql = serializers.CharField(help_text="The name as it must be written in a query.")


class EditorTableSerializer(EditorNameSerializer):
    schema = serializers.CharField()


class EditorTablesSerializer(Body):
    tables = EditorTableSerializer(many=True)


class EditorColumnSerializer(EditorNameSerializer):
    type = serializers.CharField()
    description = serializers.CharField()
    masked = serializers.BooleanField()


class EditorColumnsSerializer(Body):
    columns = EditorColumnSerializer(many=True)


class EditorTableChoiceSerializer(EditorSourceSerializer):
    table = serializers.CharField(max_length=1000, trim_whitespace=False)


@extend_schema(tags=TAGS, parameters=[EditorSourceSerializer], responses=EditorTablesSerializer)
@api_view(["GET"])
def tables(request: Request) -> Response:
    """The names of all the tables that the caller may read in a source, in one piece, for completion."""
    access = access_of(actor_of(request, EntryPoint.REST))
    source = _known(access, EditorSourceSerializer.read(request.query_params)["source"])
    names = [
        {"name": source.short_name(table), "schema": table.schema, "sql": sql_table_name(source, table)}
        for table in source.tables.values()
    ]
    return Response({"tables": sorted(names, key=lambda table: table["name"].casefold())})


@extend_schema(tags=TAGS, parameters=[EditorTableChoiceSerializer], responses=EditorColumnsSerializer)
@api_view(["GET"])
def columns(request: Request) -> Response:
    """The columns that the caller may read in a table."""
    access, chosen = (
        access_of(actor_of(request, EntryPoint.REST)),
        EditorTableChoiceSerializer.read(request.query_params),
    )
    source = _known(access, chosen["source"])
    table = source.find_table(chosen["table"])
    if table is None:
        message = _("No table named %(table)s is available to you. Check the spelling, or request access.")
        raise NotFound(message % {"table": chosen["table"]}, code="unknown_table")
    masked = shown_masks(access.policy(source.name), table.id)
    listed = [
        {
            "name": column.name,
            "sql": sql_name(source, column.name),
            "type": column.type,
            "description": column.description,
            "masked": column.name in masked,
        }
        for column in table.columns
    ]
    return Response({"columns": listed})


def _known(access: Access, name: str) -> SourceInfo:
    return access.sources[access.policy(name).source.name]


class AssistSerializer(EditorSourceSerializer):
    question = serializers.CharField()
    sql = serializers.CharField(required=False, help_text="A query to start from.")
    failed = serializers.BooleanField(required=False, help_text="It is run again, and the model told of its error.")
    thread_id = serializers.UUIDField(required=False, allow_null=True)


@extend_schema(tags=TAGS, request=AssistSerializer, responses={202: TurnSerializer})
@api_view(["POST"])
def assist(request: Request) -> Response:
    """Start a turn that runs `fewshot_nl2sql`. Unlike the chat call it answers at once, so that it can be cancelled."""
    actor, arguments = actor_of(request, EntryPoint.REST), AssistSerializer.read(request.data)
    thread = threads.find_threads(actor).filter(pk=arguments.pop("thread_id", None)).first()  # it may be deleted by now
    command = {"tool": "fewshot_nl2sql", "arguments": arguments}
    question = turns.Question("/fewshot_nl2sql", thread.pk if thread else None, arguments["source"], command=command)
    return Response(events.show_turn(actor, turns.start_turn(actor, question).pk), 202)


urlpatterns = [
    path("saved-queries", SavedQueries.as_view()),
    path("saved-queries/<int:query_id>", OneSavedQuery.as_view()),
    path("editor/runs", Runs.as_view()),
    path("editor/runs/<int:run_id>", run),
    path("editor/tables", tables),
    path("editor/columns", columns),
    path("editor/assist", assist),
]
