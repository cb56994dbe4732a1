"""`steward export`, and `steward apply --dry-run`."""

import io
import re
import sqlite3
from contextlib import closing

import pytest
import yaml
from django.apps import apps
from django.contrib.auth.models import Group
from django.core.management import call_command

from agent.incidents.intake.services import SECRETS
from agent.models import ModelPrice
from catalog.models import Calendar, Document, Source, Term
from fewshot.models import ExampleSettings
from governance.actors import Actor
from governance.identity.api_tokens import create_token
from governance.models import AuditRecord, RetentionRule, User
from governance.workbench.models.jobs import Schedule
from portal.transfer.workspace.exporting import EXPORTERS
from portal.transfer.workspace.schema import Workspace
from tests.support.paths import FIXTURES

EVERYTHING = (FIXTURES / "workspace/everything.yaml").read_text(encoding="utf-8")


@pytest.fixture
def export(apply, provider, monkeypatch):
    monkeypatch.setattr("portal.management.commands.export.migrate", lambda: None)

    def run(*arguments):
        output, errors = io.StringIO(), io.StringIO()
        call_command("export", *arguments, stdout=output, stderr=errors)
        return output.getvalue(), errors.getvalue()

    return run


def test_every_section_has_an_exporter_and_every_key_is_in_the_round_trip():
    assert EXPORTERS.keys() == Workspace.model_fields.keys()
    written = yaml.safe_load(EVERYTHING)
    left_out = {*SECRETS[1:], "select_ai_profile"}  # only an Oracle source can have a profile
    exported_apart = {"metrics": {"kind", "role", "role_date_column"}}  # under role_metrics
    for section, field in Workspace.model_fields.items():
        if isinstance(field.default, list):
            keys = {key for entry in written[section] for key in entry} | exported_apart.get(section, set())
            assert keys == field.annotation.__args__[0].model_fields.keys() - left_out, section


def test_the_export_says_all_that_was_applied_and_applies_back_anywhere(apply, export, tmp_path):
    apply(EVERYTHING)
    text, notes = export()
    assert notes == ""
    assert yaml.safe_load(text) == yaml.safe_load(EVERYTHING.replace("shop.db", f"{tmp_path}/shop.db"))
    assert AuditRecord.objects.first().event == "workspace_exported"
    assert "0 created, 0 changed, 0 removed" in apply(text)

    for model in (Source, User, Group, Term, Document, Calendar, ExampleSettings, ModelPrice, RetentionRule, Schedule):
        model.objects.all().delete()
    apply(text)
    export(tmp_path / "again.yaml")
    assert (tmp_path / "again.yaml").read_text(encoding="utf-8") == text


def test_no_secret_is_exported_and_the_variables_are_named(export):
    user = User.objects.create_user("mina")
    User.objects.update(password="pbkdf2$SECRET")
    create_token(Actor.operator(), user, "SECRET")
    urls = {
        "a-b": "postgresql://reader:SECRET@db/shop",
        "a_b": "postgresql://db/shop?password=SECRET",
        "open": "postgresql://db:5432/shop",
        "매출": "postgresql://reader:SEC/RET@db/shop",
    }
    Source.objects.bulk_create(Source(name=name, url=url, engine="postgresql") for name, url in urls.items())
    text, notes = export()
    assert "SEC" not in text + notes
    variables = ["SOURCE_A_B_URL", "SOURCE_A_B_URL_2", "SOURCE_URL"]
    assert re.findall(r"SOURCE_\w+", notes) == re.findall(r"url: \$\{(\w+)\}", text) == variables
    assert "url: postgresql://db:5432/shop" in text


def test_what_a_sync_has_broken_is_named_and_does_not_fail_the_file(apply, export, tmp_path):
    apply(EVERYTHING)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("DROP TABLE orders; ALTER TABLE Customers DROP COLUMN national_id")
    apply("sources: [{name: shop}]")
    text, notes = export()
    kinds = "grant|column|join|entity|metric|metric|metric|metric|dimension|dimension|analytic path|term|example"
    assert notes.count("Left out: quality rule") == 4
    assert re.findall(f"^Left out: ({kinds}) ", notes, re.MULTILINE) == kinds.split("|")
    assert "0 created, 0 changed, 0 removed" in apply(text)


def test_a_dry_run_shows_the_differences_and_changes_nothing(apply, shop):
    apply("grants: [{group: analysts, source: shop, table: orders}]")
    stored = {model: list(model._base_manager.values()) for model in apps.get_models()}
    text = """
sources: [{name: shop}]
users: [{name: mina, attributes: {region: south}}]
glossary: [{name: AU, definition: Active users}]
grants: [{group: analysts, source: shop, table: orders, hide: [amount]}]
"""
    lines = apply(text, "--dry-run").splitlines()
    assert [line for line in lines if not line.startswith(" ")] == [
        "~ user mina",
        "+ term AU",
        "- grant analysts → shop: orders",
        "+ grant analysts → shop: orders",
        "Dry run: 2 to create, 1 to change, 1 to remove.",
    ]
    assert lines[1] == '    attributes: {"region": "north"} → {"region": "south"}'
    assert '    hide: ["amount"]' in lines
    changed = [model for model in apps.get_models() if list(model._base_manager.values()) != stored[model]]
    assert {model.__name__ for model in changed} == {"AuditRecord", "AuditHead"}
    assert {
        record.event for record in AuditRecord.objects.all()[: AuditRecord.objects.count() - len(stored[AuditRecord])]
    } == {"source_sampled"}
