"""The `quality_rules`, `prices`, `retention` and `schedules` sections."""

import re
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from agent.models import Thread
from governance.models import RetentionRule, User
from governance.workbench.models.jobs import Schedule
from governance.workbench.models.quality import QualityRule

pytestmark = pytest.mark.usefixtures("shop")
RULE = "quality_rules: [{source: shop, table: orders, column: amount, owner: mina, %s}]"
PRICE = "prices: [{model: '%s', since: %s, input_price: %s, output_price: 1}]"


def test_a_rule_is_replaced_whole_and_its_first_schedule_can_be_overridden(apply):
    apply(RULE % "kind: range, minimum: 0, maximum: 9")
    assert Schedule.objects.get(kind="quality").when == "daily 03:00"
    text = RULE % "kind: range, minimum: 1" + "\nschedules: [{pipeline: quality, source: shop, when: Weekly}]"
    assert apply(text, "--dry-run").splitlines()[-3:] == [
        "~ schedule quality: shop",
        '    when: "daily 03:00" → "weekly 03:00"',
        "Dry run: 0 to create, 2 to change, 0 to remove.",
    ]
    apply(text)
    assert list(QualityRule.objects.values_list("minimum", "maximum", "owner__username")) == [("1", "", "mina")]
    assert "0 created, 0 changed, 0 removed" in apply(text)


def test_a_dry_run_says_what_retention_would_remove_and_off_ends_a_rule(apply):
    Thread.objects.create(user=User.objects.get(), title="old")
    Thread.objects.update(updated_at=timezone.now() - timedelta(days=40))
    assert "removes threads for good. Due now: 1." in apply("retention: [{kind: threads, days: 30}]", "--dry-run")
    assert not Schedule.objects.filter(kind="retention").exists()
    apply("retention: [{kind: threads, days: 30}, {kind: audit, days: 90}]")
    apply("retention: [{kind: threads, days: off}]")
    assert list(RetentionRule.objects.values_list("kind", "days")) == [("audit", 90)]


def test_a_price_for_a_model_that_is_not_set_up_is_pointed_out(apply):
    assert "openai:smal has a price, but no model" in apply(PRICE % ("openai:smal", "2026-01-01", 1))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (RULE % "kind: range", "quality_rules[0].minimum: Give a lowest"),
        (RULE % "kind: unique, values: [1]", "quality_rules[0].values: This kind of rule has no such"),
        (RULE % "kind: unique, target: products", "quality_rules[0]: A target needs a target_column"),
        (RULE % "kind: reference, target: products, target_column: idd", "target_column: idd was not found"),
        (PRICE % ("small", "2026-01-01", 1), "prices[0].model: Write the model as"),
        (PRICE % ("a:b", "01/02/2026", 1), "prices[0].since: Write a date"),
        (PRICE % ("a:b", "2026-01-01", -1), "prices[0].input_price"),
        (PRICE % ("a:b", "2026-01-01", "NaN"), "prices[0].input_price"),
        ("retention: [{kind: audit, days: 5}]", "from 90 to"),
        ("retention: [{kind: threads, days: }]", "retention[0].days: Give a number of days, or off"),
        ("schedules: [{pipeline: sync, when: daily}]", "needs a source"),
        ("schedules: [{pipeline: sync, source: shop, when: often}]", "schedules[0]: That is no schedule"),
        ("schedules: [{pipeline: quality, source: shop, when: daily}]", "has no quality rules"),
    ],
)
def test_a_fault_is_named_with_its_place(apply, text, fault):
    with pytest.raises(CommandError, match=re.escape(fault)):
        apply(text)
