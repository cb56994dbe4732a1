"""How curated things look in REST. Other objects are given by id."""

from typing import Any

from django.contrib.auth.models import Group
from django.db.models import prefetch_related_objects
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from agent.llm.endpoints import key_to_keep
from agent.models import ChatModel
from catalog.models import Column, EntityTable, Join, Source, Table, ValueName
from governance.curation import grants, resources
from governance.models import Grant, User
from portal.api.curated.base import CuratedSerializer, RelatedIds

_SCALAR = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]


@extend_schema_field({"oneOf": [*_SCALAR, {"type": "array", "items": {"oneOf": _SCALAR}}]})
class AttributeField(serializers.JSONField):
    pass


class SourceSerializer(CuratedSerializer):
    stewards = RelatedIds(User)

    class Meta:
        model = Source
        fields = [
            *("id", "name", "url", "description", "select_ai_profile", "functions"),
            *("engine", "default_schema", "synced_at", "stewards"),
        ]
        extra_kwargs = {
            "url": {"write_only": True, "help_text": "Saved only if it connects, and never returned."},
            "engine": {"help_text": "Follows from the URL. `oracle` is not verified on a live server."},
        }


class TableSerializer(CuratedSerializer):
    class Meta:
        model = Table
        read_only_fields = ["id", "source", "schema", "name", "is_view", "present", "comment"]
        fields = [*read_only_fields, "description", "level", "hide_from_assistant"]


class ColumnSerializer(CuratedSerializer):
    class Meta:
        model = Column
        read_only_fields = [
            *("id", "table", "name", "position", "type", "kind", "nullable", "primary_key", "present", "comment"),
            *("personal", "personal_mask"),
        ]
        fields = [*read_only_fields, "description", "level"]


class JoinSerializer(CuratedSerializer):
    class Meta:
        model = Join
        fields = resources.JOIN.rest_fields
        extra_kwargs = {"columns": {"required": True}, "target_columns": {"required": True}}


class FigureSerializer(CuratedSerializer):
    state = serializers.CharField(read_only=True, help_text="in_use, suspended (by a schema change) or retired.")


class EntityTableSerializer(CuratedSerializer):
    class Meta:
        model = EntityTable
        fields = ["id", "entity", "role", "table"]


class ValueNameSerializer(CuratedSerializer):
    class Meta:
        model = ValueName
        fields = ["id", "dimension", "value", "names"]
        extra_kwargs = {"value": {"trim_whitespace": False}}


class GrantSerializer(CuratedSerializer):
    mask = serializers.DictField(child=serializers.ChoiceField(Column.Mask.choices), required=False)
    state = serializers.SerializerMethodField(help_text=f"One of: {', '.join(grants.State.values)}.")
    state_reason = serializers.SerializerMethodField()

    class Meta:
        model = Grant
        fields = [
            "id",
            "group",
            "user",
            "source",
            "table",
            "hide",
            "mask",
            "reveal",
            "rows",
            "expires_at",
            "state",
            "state_reason",
        ]
        # Left out by mistake, it would grant everything.
        extra_kwargs = {"table": {"required": True, "help_text": "null grants the whole source."}}

    def get_state(self, grant: Grant) -> str:
        return self._status(grant).state.value

    def get_state_reason(self, grant: Grant) -> str:
        return self._status(grant).reason

    def _status(self, grant: Grant) -> grants.GrantStatus:
        if "statuses" not in self.context:  # once for the whole page
            page: Any = self.root.instance if isinstance(self.root, serializers.ListSerializer) else [grant]
            prefetch_related_objects(list(page), "user")
            self.context["statuses"] = grants.statuses(page)
        return self.context["statuses"][grant.pk]


class UserSerializer(CuratedSerializer):
    attributes = serializers.DictField(child=AttributeField(), required=False)
    groups = RelatedIds(Group)
    stewarded_sources = RelatedIds(Source)

    class Meta:
        model = User
        read_only_fields = ["last_login"]
        fields = [
            *("id", "username", "email", "role", "is_active", "clearance", "attributes", "daily_tokens"),
            *("groups", "stewarded_sources", "slack_id", "last_login"),
        ]


class GroupSerializer(CuratedSerializer):
    members = RelatedIds(User)

    class Meta:
        model = Group
        fields = ["id", "name", "members"]


class ChatModelSerializer(CuratedSerializer):
    class Meta:
        model = ChatModel
        fields = [
            "id",
            "provider",
            "name",
            "base_url",
            "api_key",
            "context_tokens",
            "ceiling",
            "enabled",
            "judges",
            "priority",
        ]
        extra_kwargs = {
            "api_key": {"write_only": True, "help_text": "If left out, it is kept unless provider or base_url changes."}
        }

    def update(self, instance: Any, validated_data: dict[str, Any]) -> Any:
        return super().update(instance, {"api_key": key_to_keep(instance, validated_data), **validated_data})


class TestedSerializer(serializers.Serializer[Any]):
    message = serializers.CharField()


class SyncReportSerializer(serializers.Serializer[Any]):
    tables = serializers.IntegerField()
    added = serializers.ListField(child=serializers.CharField())
    removed = serializers.ListField(child=serializers.CharField())
    changed = serializers.ListField(child=serializers.CharField())


class InvitationSerializer(serializers.Serializer[Any]):
    link = serializers.URLField()
