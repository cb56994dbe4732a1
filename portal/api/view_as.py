"""What another user may see, and what would become of their query. Admins only."""

from typing import Any

from rest_framework import serializers
from rest_framework.generics import get_object_or_404

from governance.actors import Actor, require_role
from governance.compliance.view_as import rewrite_as, view_as
from governance.models import Role, User
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, QuerySerializer

api = Routes()


class SeenColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    state = serializers.CharField(help_text="clear, full, partial or hidden.")
    cause = serializers.CharField(help_text="grant, personal_data, clearance, revealed or empty.")


class OpeningSerializer(serializers.Serializer[Any]):
    grant = serializers.IntegerField(source="grant.pk")
    rows = serializers.CharField(help_text="The row filter, with the user's attributes filled in.")
    lacks_attribute = serializers.BooleanField()
    columns = SeenColumnSerializer(many=True)


class SeenTableSerializer(serializers.Serializer[Any]):
    source = serializers.CharField()  # type: ignore[assignment]
    name = serializers.CharField()
    grants = OpeningSerializer(many=True, source="openings")


class IdleGrantSerializer(serializers.Serializer[Any]):
    grant = serializers.IntegerField(source="grant.pk")
    state = serializers.CharField(help_text="expired, closed, clearance or inactive.")
    reason = serializers.CharField()


class ViewSerializer(serializers.Serializer[Any]):
    tables = SeenTableSerializer(many=True)
    idle_grants = IdleGrantSerializer(many=True)
    marts = serializers.ListField(child=serializers.CharField())


class TableSearch(Body):
    search = serializers.CharField(required=False, allow_blank=True, help_text="Part of source.table.")


class RewriteSerializer(serializers.Serializer[Any]):
    sql = serializers.CharField(help_text="What the source would be sent; empty if the query would be refused.")
    filtered = serializers.ListField(child=serializers.CharField())
    masked = serializers.ListField(child=serializers.CharField())
    code = serializers.CharField()
    message = serializers.CharField()


@api.get("users/<int:user_id>/view-as", query=TableSearch, returns=ViewSerializer)
def view(call: Call, user_id: int) -> object:
    """The user's tables, columns, masks and row filters, with the grant behind each."""
    return view_as(call.actor, _user(call.actor, user_id), **call.query)


@api.post("users/<int:user_id>/view-as", body=QuerySerializer, returns=RewriteSerializer)
def rewrite(call: Call, user_id: int) -> object:
    """How the user's query would be rewritten, or why it would be refused. It is not run."""
    return rewrite_as(call.actor, _user(call.actor, user_id), **call.body)


def _user(actor: Actor, user_id: int) -> User:
    require_role(actor, Role.ADMIN)  # first, or a 404 would tell which ids are users
    return get_object_or_404(User, pk=user_id)
