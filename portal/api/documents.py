"""Documents, for those who curate them."""

from rest_framework import serializers

from catalog.models import Document
from governance.curation.resources import DOCUMENT
from portal.api.curated.base import CuratedSerializer, CuratedViewSet


class DocumentSerializer(CuratedSerializer):
    slug = serializers.CharField(read_only=True)

    class Meta:
        model = Document
        fields = [*DOCUMENT.rest_fields, "slug"]


class Documents(CuratedViewSet):
    serializer_class = DocumentSerializer
    owners = {"source": "source"}
    search_fields = ["title", "description", "text"]
