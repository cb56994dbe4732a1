"""The caller's own API tokens."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import EntryPoint
from governance.identity import api_tokens
from governance.models import ApiToken
from portal.api.pagination import page_of
from portal.http.context import actor_of


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    class Meta:
        model = ApiToken
        fields = ["id", "name", "hint", "mcp_only", "created_at", "last_used_at"]


class NewTokenSerializer(TokenSerializer):
    secret = serializers.CharField(read_only=True, help_text="Shown only this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "secret"]


class Tokens(GenericAPIView[ApiToken]):
    @extend_schema(responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        return page_of(self, actor_of(request, EntryPoint.REST).user.tokens.all(), TokenSerializer)

    @extend_schema(request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        actor = actor_of(request, EntryPoint.REST)
        body = TokenSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        token, secret = api_tokens.create_token(actor, actor.user, **body.validated_data)
        return Response({**TokenSerializer(token).data, "secret": secret}, 201)


class OneToken(GenericAPIView[ApiToken]):
    serializer_class = TokenSerializer

    def delete(self, request: Request, token_id: int) -> Response:
        """Revoke a token. It stops working at once, on open websockets too."""
        api_tokens.revoke_token(actor_of(request, EntryPoint.REST), token_id)
        return Response(status=204)
