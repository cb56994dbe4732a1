import pytest

from catalog.models import Column
from governance import curation
from governance.models import Role
from governance.workbench import quality
from governance.workbench.models.quality import QualityRule
from tests.agent.nlq.conftest import asker, schema, store, store_url  # noqa: F401
from tests.support.jobs import run_jobs


def column(name):
    table, _, name = name.partition(".")
    return Column.objects.get(table__name=table, name=name)


def add_rule(actor, name, kind, target=None, **settings):
    rule = QualityRule(column=column(name), kind=kind, target_column=target and column(target), **settings)
    return curation.save(actor, rule)


def promote(actor):
    actor.user.role = Role.ADMIN
    actor.user.save()
    return actor


def check(actor, source="shop"):
    quality.run_checks(actor, source)
    return run_jobs()[-1]


def findings(actor):
    return {
        f"{each.table}.{rule.column} {rule.kind}": rule for each in quality.reports_for(actor) for rule in each.rules
    }


@pytest.fixture
def shop(shop):
    """`omar`, who sees everything, curates the rules."""
    promote(shop.omar)
    return shop
