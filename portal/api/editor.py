"""The SQL editor's calls: saved queries, runs, names to complete, and the model's help."""

from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from agent.prompts.schema import sql_name, sql_table_name
from agent.tools.examples import fewshot_nl2sql
from agent.turns import events, services, threads
from catalog.errors import NotFound
from catalog.info import SourceInfo
from catalog.sql.tokens import MAX_LENGTH
from governance.access import Access, access_of
from governance.access.mart_masks import shown_masks
from governance.workbench import editor
from governance.workbench.models.queries import NAME_CHARS, EditorRun, SavedQuery
from portal.api.jobs import JobSerializer
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, TurnSerializer, validated

api = Routes("editor")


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


@api.get("saved-queries", query=SavedQuerySearchSerializer, lists=SavedQuerySerializer)
def list_queries(call: Call) -> list[SavedQuery]:
    """List the caller's saved queries, by name."""
    return call.page(editor.find(call.actor, call.query.get("q", "")))


@api.post("saved-queries", body=SavedQuerySerializer, returns=SavedQuerySerializer, status=201)
def save_query(call: Call) -> SavedQuery:
    return editor.save(call.actor, **call.body)


@api.get("saved-queries/<int:query_id>", returns=SavedQuerySerializer)
def get_query(call: Call, query_id: int) -> SavedQuery:
    return editor.get(call.actor, query_id)


@api.patch("saved-queries/<int:query_id>", body=SavedQueryChangeSerializer, returns=SavedQuerySerializer)
def change_query(call: Call, query_id: int) -> SavedQuery:
    return editor.change(call.actor, query_id, **validated(SavedQueryChangeSerializer, call.request.data, partial=True))


@api.delete("saved-queries/<int:query_id>")
def delete_query(call: Call, query_id: int) -> None:
    editor.delete(call.actor, query_id)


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


@api.get("editor/runs", lists=EditorRunSerializer)
def list_runs(call: Call) -> list[EditorRun]:
    """List what the caller has run in the editor, newest first."""
    return call.page(editor.runs(call.actor))


@api.post("editor/runs", body=EditorQuerySerializer, returns=StartedRunSerializer, status=202)
def start_run(call: Call) -> Response:
    """Start a long query, and add it to the caller's history."""
    run, query = editor.start_run(call.actor, **call.body)
    return Response({**EditorRunSerializer(run, context={"request": call.request}).data, "long_query": query.pk}, 202)


@api.get("editor/runs/<int:run_id>", returns=EditorRunSerializer)
def get_run(call: Call, run_id: int) -> EditorRun:
    return editor.get_run(call.actor, run_id)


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


@api.get("editor/tables", query=EditorSourceSerializer, returns=EditorTablesSerializer)
def tables(call: Call) -> Response:
    """The names of all the tables that the caller may read in a source, in one piece, for completion."""
    source = _known(access_of(call.actor), call.query["source"])
    names = [
        {"name": source.short_name(table), "schema": table.schema, "sql": sql_table_name(source, table)}
        for table in source.tables.values()
    ]
    return Response({"tables": sorted(names, key=lambda table: table["name"].casefold())})


@api.get("editor/columns", query=EditorTableChoiceSerializer, returns=EditorColumnsSerializer)
def columns(call: Call) -> Response:
    """The columns that the caller may read in a table."""
    access, chosen = access_of(call.actor), call.query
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


@api.post("editor/assist", body=AssistSerializer, returns=TurnSerializer, status=202)
def assist(call: Call) -> Response:
    """Start a turn that runs `fewshot_nl2sql`. Unlike the chat call it answers at once, so that it can be cancelled."""
    actor, arguments = call.actor, call.body
    thread = threads.find_threads(actor).filter(pk=arguments.pop("thread_id", None)).first()  # it may be deleted by now
    command = {"tool": fewshot_nl2sql.__name__, "arguments": arguments}
    question = services.Question("/fewshot_nl2sql", thread.pk if thread else None, arguments["source"], command=command)
    return Response(events.show_turn(actor, services.start_turn(actor, question).pk), 202)
