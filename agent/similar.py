"""Questions that are nearly the one asked. They are offered, never served: "top 5" is nearly "bottom 5"."""

from django.conf import settings

from agent.models import Turn
from catalog.search import Index, embedding
from fewshot.retrieval import nearest_examples
from fewshot.sameness import normalise
from governance.access import Access
from governance.actors import Door

RECENT = 100  # of the asker's own answered questions
MOST = 3


def similar_questions(access: Access, turn: Turn, *, examples: bool = True) -> list[str]:
    """Leave `examples` out when there is no model: asking an example's question would only be declined."""
    nearest = nearest_examples(access, turn.message, turn.source) if examples else []
    scored = [(example.similarity, example.question) for example in nearest] + _own(turn)
    alike = {
        normalise(text): text for score, text in sorted(scored)[::-1] if score > settings.STEWARD_SIMILAR_QUESTIONS
    }
    alike.pop(normalise(turn.message), None)
    return list(alike.values())[:MOST]


def _own(turn: Turn) -> list[tuple[float, str]]:
    if not embedding.embedder():
        return []
    answered = Turn.objects.filter(thread__user=turn.user_id, follows=False, status=Turn.Status.DONE)
    answered = answered.exclude(route=Turn.Route.NONE).exclude(door=Door.EVALUATION)
    asked = answered.order_by("-created_at").values_list("message", flat=True)[:RECENT]
    # This question is indexed too, so that its vector is ready for the next one.
    hits = Index({text: text for text in [*asked, turn.message]}).search(turn.message)
    return [(hit.similarity, hit.item) for hit in hits if hit.similarity is not None]
