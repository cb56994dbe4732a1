"""Serializers and views that read and write through the curation service."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import filters, mixins, serializers, viewsets
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from catalog.fields import Level, NamesField
from governance import curation
from governance.actors import Actor, EntryPoint, require_role
from governance.curation.fields import Resource
from governance.metrics import retries
from portal.http.context import actor_of

LEVEL_NAMES = [level.name.lower() for level in Level]
MAX_ID = 2**63 - 1


class LevelField(serializers.ChoiceField):
    """By name, as in a workspace file."""

    def __init__(self, **options: Any) -> None:
        super().__init__(LEVEL_NAMES, **{**options, "required": False})

    def to_internal_value(self, data: Any) -> Any:
        return Level[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return Level(value).name.lower()


@extend_schema_field(int)
class VisibleId(serializers.PrimaryKeyRelatedField[Any]):
    """An id of something that the caller may not see reads as one that does not exist."""

    def __init__(self, **options: Any) -> None:
        super().__init__(pk_field=serializers.IntegerField(), **options)

    def get_queryset(self) -> QuerySet[Any]:
        everything: Any = super().get_queryset()
        return curation.visible(self.context["view"].actor, everything.model)


class RelatedIds(serializers.ListField):
    """One of the sets that the model's curation rule names, such as a user's groups."""

    def __init__(self, model: type[Model]) -> None:
        super().__init__(child=VisibleId(queryset=model._default_manager.all()), required=False)
        self.by_owner: dict[int, list[int]] | None = None

    def get_attribute(self, instance: Model) -> list[int]:
        if self.by_owner is None:  # one query for the whole page
            owners: Any = self.root.instance if isinstance(self.root, serializers.ListSerializer) else [instance]
            relation = curation.rule_for(instance._meta.model).relations[str(self.field_name)]
            self.by_owner = defaultdict(list)
            for owner, other in sorted(relation.pairs([owner.pk for owner in owners])):
                self.by_owner[owner].append(other)
        return self.by_owner[instance.pk]

    def to_representation(self, data: list[int]) -> list[int]:
        return data


class KnownFields(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        # DRF drops what it does not know, so a grant with "masks" for "mask" would be saved with nothing masked.
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            raise serializers.ValidationError({name: [_("There is no such field.")] for name in sorted(unknown)})
        return super().to_internal_value(data)


class CuratedSerializer(KnownFields, serializers.ModelSerializer[Any]):
    serializer_related_field = VisibleId

    def build_standard_field(self, field_name: str, model_field: Any) -> tuple[Any, dict[str, Any]]:
        if isinstance(model_field, NamesField):
            return serializers.ListField, {"child": serializers.CharField(trim_whitespace=False), "required": False}
        if model_field.choices == Level.choices:
            return LevelField, {"allow_null": model_field.null}
        return super().build_standard_field(field_name, model_field)

    def create(self, validated_data: dict[str, Any]) -> Model:
        return self.update(self.context["view"].model(), validated_data)

    def update(self, instance: Model, validated_data: dict[str, Any]) -> Model:
        names = curation.rule_for(instance._meta.model).relations.keys() & validated_data.keys()
        relations = {name: validated_data.pop(name) for name in names}
        unsent = (field for field in instance._meta.concrete_fields if field.name not in validated_data)
        read = {field.attname: field.value_from_object(instance) for field in unsent}
        for name, value in validated_data.items():
            setattr(instance, name, value)

        def keep_newer_values(stored: Model) -> None:
            """The instance was read before its lock was taken, and another request may have saved it since."""
            for name, value in read.items():
                if getattr(instance, name) == value:
                    setattr(instance, name, getattr(stored, name))

        return curation.save(self.context["view"].actor, instance, relations=relations, precondition=keep_newer_values)


def serializer_for(resource: Resource, base: type[CuratedSerializer] = CuratedSerializer) -> Any:
    """Return a serializer with the declared fields. Its name is its component's in the OpenAPI document."""
    meta = type("Meta", (), {"model": resource.model, "fields": resource.rest_fields})
    return type(f"{resource.model.__name__}Serializer", (base,), {"Meta": meta})


class OwnerFilter(filters.BaseFilterBackend):
    """Such as ?source=3, for each name in the view's `owners`."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        query: serializers.Serializer[Any] = serializers.Serializer(data=request.query_params.dict())
        for name in view.owners:
            query.fields[name] = serializers.IntegerField(required=False, min_value=0, max_value=MAX_ID)
        query.is_valid(raise_exception=True)
        return queryset.filter(**{view.owners[name]: pk for name, pk in query.validated_data.items()})

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [{"name": name, "in": "query", "required": False, "schema": {"type": "integer"}} for name in view.owners]


class SyncedViewSet(mixins.UpdateModelMixin, viewsets.ReadOnlyModelViewSet[Any]):
    serializer_class: Any
    owners: Mapping[str, str] = {}  # query parameter -> lookup
    search_fields: Sequence[str] = ["name"]
    filter_backends = [OwnerFilter, filters.SearchFilter]
    lookup_value_regex = "[0-9]+"
    actor: Actor

    @property
    def model(self) -> Any:
        return self.serializer_class.Meta.model

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.actor = actor_of(request, EntryPoint.REST)
        # Before validation, whose "already exists" would give names away.
        reading = request.method in SAFE_METHODS
        require_role(self.actor, curation.reading_role(self.model) if reading else curation.rule_for(self.model).role)

    def get_queryset(self) -> QuerySet[Any]:
        if getattr(self, "swagger_fake_view", False):  # the OpenAPI generator, which has no caller
            return self.model.objects.none()
        return curation.visible(self.actor, self.model).order_by(*self.model._meta.ordering, "pk")


class CuratedViewSet(mixins.CreateModelMixin, mixins.DestroyModelMixin, SyncedViewSet):
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return retries.without_long_locks(super().create, request, *args, **kwargs)

    def update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return retries.without_long_locks(super().update, request, *args, **kwargs)

    def perform_destroy(self, instance: Model) -> None:
        curation.delete(self.actor, instance)
