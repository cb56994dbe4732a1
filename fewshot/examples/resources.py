"""Examples, declared as `governance.curation.resources` declares the catalog's models."""

from django.utils.translation import gettext as _

from fewshot.examples.services import described
from fewshot.models import Example
from governance.curation.fields import Field, Reference, Resource
from governance.curation.resources import SOURCE_HEADINGS


def _export_fault(example: Example) -> str:
    if described(example) is None:
        return _("Its SQL reads what is no longer in the source.")
    return _("A schema change took it out of use.") if example.state == Example.State.SUSPENDED else ""


EXAMPLE = Resource(
    Example,
    "examples",
    [
        Field("question", ("질문",), tidied=True),
        Reference("source", SOURCE_HEADINGS),
        Field("sql", ("query", "쿼리")),
        Field("note", ("메모", "검토 메모", "비고")),
        Field("portable", ("다른 엔티티에 적용",), keep=True),
        Field("state", ("status", "상태")),
    ],
    key=["source", "question"],
    export_fault=_export_fault,
)
