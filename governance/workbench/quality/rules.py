"""What happens when a steward saves a rule."""

from governance.actors import Actor
from governance.workbench import pipelines
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality.checking import foreseen_obstacle, pipeline_id
from governance.workbench.quality.statements import statement

FIRST_SCHEDULE = "daily"


def validate(actor: Actor, rule: QualityRule, stored: QualityRule | None) -> None:
    """Whoever changes a rule owns it, so that nobody can put a question of their own under another's grants.

    Saving it unchanged takes it over only from an owner who cannot check it. The operator, who has no account, names
    the owner.
    """
    statement(rule)
    if actor.user.pk:
        stays = stored and stored.definition == rule.definition and not foreseen_obstacle(stored)
        rule.owner = stored.owner if stored and stays else actor.user


def after_save(actor: Actor, rule: QualityRule, stored: QualityRule | None) -> None:
    if stored and stored.definition != rule.definition:
        rule.checks.all().delete()  # they were of another rule
    was_there = stored and stored.source == rule.source
    others = QualityRule.objects.filter(column__table__source=rule.source).exclude(pk=rule.pk)
    if not was_there and not others.exists():
        pipeline = pipelines.get_pipeline(actor, pipeline_id(rule.source.pk))
        if not pipeline.when:
            pipelines.set_schedule(actor, pipeline.id, FIRST_SCHEDULE)
