"""The caller's own API tokens."""

from rest_framework import serializers
from rest_framework.response import Response

from governance.identity import api_tokens
from governance.models import ApiToken
from portal.api.routes import Call, Routes

api = Routes()


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    class Meta:
        model = ApiToken
        fields = ["id", "name", "hint", "mcp_only", "created_at", "last_used_at"]


class NewTokenSerializer(TokenSerializer):
    secret = serializers.CharField(read_only=True, help_text="Shown only this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "secret"]


@api.get("tokens", lists=TokenSerializer)
def list_tokens(call: Call) -> list[ApiToken]:
    return call.page(call.actor.user.tokens.all())


@api.post("tokens", body=TokenSerializer, returns=NewTokenSerializer, status=201)
def create_token(call: Call) -> Response:
    token, secret = api_tokens.create_token(call.actor, call.actor.user, **call.body)
    return Response({**TokenSerializer(token).data, "secret": secret}, 201)


@api.delete("tokens/<int:token_id>")
def revoke_token(call: Call, token_id: int) -> None:
    """Revoke a token. It stops working at once, on open websockets too."""
    api_tokens.revoke_token(call.actor, token_id)
