import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import catalog.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Column",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255, verbose_name="name")),
                ("position", models.PositiveIntegerField(verbose_name="position")),
                ("type", models.TextField(blank=True, verbose_name="type")),
                ("kind", models.CharField(default="other", max_length=16, verbose_name="kind")),
                ("nullable", models.BooleanField(default=True, verbose_name="may be empty")),
                ("primary_key", models.BooleanField(default=False, verbose_name="primary key")),
                ("present", models.BooleanField(default=True, verbose_name="in the source")),
                ("comment", models.TextField(blank=True, verbose_name="comment in the source")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                (
                    "level",
                    models.SmallIntegerField(
                        blank=True,
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        help_text="Leave it empty to follow the table.",
                        null=True,
                        verbose_name="security level",
                    ),
                ),
                (
                    "personal",
                    models.CharField(
                        choices=[
                            ("no", "Nothing found"),
                            ("flagged", "Flagged, awaiting a ruling"),
                            ("confirmed", "Personal"),
                            ("cleared", "Not personal"),
                        ],
                        default="no",
                        max_length=16,
                        verbose_name="personal data",
                    ),
                ),
                (
                    "personal_mask",
                    models.CharField(
                        choices=[("full", "Full"), ("partial", "Partial")],
                        default="full",
                        max_length=16,
                        verbose_name="mask",
                    ),
                ),
                ("personal_kinds", catalog.fields.NamesField(blank=True, default=list, verbose_name="found")),
                (
                    "sampling",
                    models.CharField(
                        choices=[
                            ("due", "Not sampled yet"),
                            ("done", "Sampled"),
                            ("skipped", "Not sampled, because of its type"),
                            ("empty", "Empty so far"),
                            ("failed", "Sampling failed"),
                        ],
                        default="due",
                        max_length=16,
                        verbose_name="sampling",
                    ),
                ),
            ],
            options={
                "verbose_name": "column",
                "verbose_name_plural": "columns",
                "ordering": ["table_id", "position"],
            },
        ),
        migrations.CreateModel(
            name="EntityKind",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("synonyms", catalog.fields.NamesField(blank=True, default=list, verbose_name="synonyms")),
            ],
            options={
                "verbose_name": "entity kind",
                "verbose_name_plural": "entity kinds",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.SlugField(allow_unicode=True, max_length=64, unique=True, verbose_name="name")),
                ("url", catalog.fields.EncryptedField(verbose_name="URL")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                ("engine", models.CharField(blank=True, editable=False, max_length=32, verbose_name="engine")),
                (
                    "default_schema",
                    models.CharField(blank=True, editable=False, max_length=255, verbose_name="default schema"),
                ),
                ("synced_at", models.DateTimeField(editable=False, null=True, verbose_name="last sync")),
            ],
            options={
                "verbose_name": "source",
                "verbose_name_plural": "sources",
                "ordering": ["name"],
                "permissions": [("steward_source", "Can curate this source")],
            },
        ),
        migrations.CreateModel(
            name="Vector",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("numbers", models.BinaryField()),
                ("used_on", models.DateField(db_index=True, default=django.utils.timezone.localdate)),
            ],
        ),
        migrations.CreateModel(
            name="PersonalColumn",
            fields=[],
            options={
                "verbose_name": "column",
                "verbose_name_plural": "personal data",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("catalog.column",),
        ),
        migrations.CreateModel(
            name="Dimension",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("synonyms", catalog.fields.NamesField(blank=True, default=list, verbose_name="synonyms")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                (
                    "column",
                    models.ForeignKey(
                        help_text="Its values are shown.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="dimensions",
                        to="catalog.column",
                        verbose_name="column",
                    ),
                ),
                (
                    "key_column",
                    models.ForeignKey(
                        blank=True,
                        help_text="Groups by this column instead, so that two things with the same name stay apart.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.column",
                        verbose_name="key column",
                    ),
                ),
            ],
            options={
                "verbose_name": "dimension",
                "verbose_name_plural": "dimensions",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Entity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.SlugField(
                        db_index=False, help_text="A short name that stays the same, for tools.", verbose_name="key"
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("aliases", catalog.fields.NamesField(blank=True, default=list, verbose_name="aliases")),
                (
                    "supported",
                    models.BooleanField(
                        default=True,
                        help_text="If not, a question that names it is told so, and nothing is run.",
                        verbose_name="supported",
                    ),
                ),
                (
                    "kind",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entities",
                        to="catalog.entitykind",
                        verbose_name="kind",
                    ),
                ),
            ],
            options={
                "verbose_name": "entity",
                "verbose_name_plural": "entities",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="RoleMetric",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("synonyms", catalog.fields.NamesField(blank=True, default=list, verbose_name="synonyms")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                (
                    "aggregate",
                    models.TextField(
                        help_text="SQL over the table's columns, such as SUM(amount).", verbose_name="aggregate"
                    ),
                ),
                (
                    "filter",
                    models.TextField(
                        blank=True,
                        help_text="A SQL condition that always applies, such as status <> 'void'.",
                        verbose_name="fixed filter",
                    ),
                ),
                (
                    "date_format",
                    models.CharField(
                        blank=True,
                        choices=[("yyyymmdd", "YYYYMMDD")],
                        default="",
                        help_text="Choose YYYYMMDD if the date column holds days such as 20240131, as text or as numbers.",
                        max_length=10,
                        verbose_name="date format",
                    ),
                ),
                (
                    "role",
                    models.SlugField(
                        db_index=False, help_text="As it is written on the entities.", verbose_name="logical role"
                    ),
                ),
                (
                    "date_column",
                    models.CharField(
                        blank=True,
                        help_text="Its name, which is the same in each table.",
                        max_length=255,
                        verbose_name="date column",
                    ),
                ),
                (
                    "kind",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="metrics",
                        to="catalog.entitykind",
                        verbose_name="kind",
                    ),
                ),
            ],
            options={
                "verbose_name": "role metric",
                "verbose_name_plural": "role metrics",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.AddField(
            model_name="entitykind",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="entity_kinds",
                to="catalog.source",
                verbose_name="source",
            ),
        ),
        migrations.CreateModel(
            name="Document",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "title",
                    models.CharField(
                        max_length=200,
                        validators=[django.core.validators.ProhibitNullCharactersValidator()],
                        verbose_name="title",
                    ),
                ),
                (
                    "description",
                    models.CharField(
                        blank=True,
                        max_length=300,
                        validators=[django.core.validators.ProhibitNullCharactersValidator()],
                        verbose_name="description",
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        validators=[
                            django.core.validators.MaxLengthValidator(200000),
                            django.core.validators.ProhibitNullCharactersValidator(),
                        ],
                        verbose_name="text",
                    ),
                ),
                (
                    "level",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=1,
                        verbose_name="security level",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="documents",
                        to="catalog.source",
                        verbose_name="source",
                    ),
                ),
            ],
            options={
                "verbose_name": "document",
                "verbose_name_plural": "documents",
                "ordering": ["title", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Table",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("schema", models.CharField(max_length=255, verbose_name="schema")),
                ("name", models.CharField(max_length=255, verbose_name="name")),
                ("is_view", models.BooleanField(default=False, verbose_name="view")),
                ("present", models.BooleanField(default=True, verbose_name="in the source")),
                ("comment", models.TextField(blank=True, verbose_name="comment in the source")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                (
                    "level",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=1,
                        verbose_name="security level",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tables",
                        to="catalog.source",
                        verbose_name="source",
                    ),
                ),
            ],
            options={
                "verbose_name": "table",
                "verbose_name_plural": "tables",
                "ordering": ["source_id", "schema", "name"],
            },
        ),
        migrations.CreateModel(
            name="Metric",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("synonyms", catalog.fields.NamesField(blank=True, default=list, verbose_name="synonyms")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                (
                    "aggregate",
                    models.TextField(
                        help_text="SQL over the table's columns, such as SUM(amount).", verbose_name="aggregate"
                    ),
                ),
                (
                    "filter",
                    models.TextField(
                        blank=True,
                        help_text="A SQL condition that always applies, such as status <> 'void'.",
                        verbose_name="fixed filter",
                    ),
                ),
                (
                    "date_format",
                    models.CharField(
                        blank=True,
                        choices=[("yyyymmdd", "YYYYMMDD")],
                        default="",
                        help_text="Choose YYYYMMDD if the date column holds days such as 20240131, as text or as numbers.",
                        max_length=10,
                        verbose_name="date format",
                    ),
                ),
                (
                    "date_column",
                    models.ForeignKey(
                        blank=True,
                        help_text="Date phrases and grouping by day, week or month use it. It may be in a joined table.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.column",
                        verbose_name="date column",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="metrics",
                        to="catalog.table",
                        verbose_name="table",
                    ),
                ),
            ],
            options={
                "verbose_name": "metric",
                "verbose_name_plural": "metrics",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Join",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("columns", catalog.fields.NamesField(blank=True, default=list, verbose_name="from columns")),
                ("target_columns", catalog.fields.NamesField(blank=True, default=list, verbose_name="to columns")),
                ("curated", models.BooleanField(default=True, editable=False, verbose_name="curated")),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="joins",
                        to="catalog.table",
                        verbose_name="from table",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.table",
                        verbose_name="to table",
                    ),
                ),
            ],
            options={
                "verbose_name": "join",
                "verbose_name_plural": "joins",
                "ordering": ["table_id", "pk"],
            },
        ),
        migrations.CreateModel(
            name="EntityTable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.SlugField(db_index=False, verbose_name="logical role")),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tables",
                        to="catalog.entity",
                        verbose_name="entity",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entity_roles",
                        to="catalog.table",
                        verbose_name="table",
                    ),
                ),
            ],
            options={
                "verbose_name": "entity table",
                "verbose_name_plural": "entity tables",
                "ordering": ["entity_id", "role"],
            },
        ),
        migrations.AddField(
            model_name="column",
            name="table",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="columns",
                to="catalog.table",
                verbose_name="table",
            ),
        ),
        migrations.CreateModel(
            name="AnalyticPath",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("aliases", catalog.fields.NamesField(blank=True, default=list, verbose_name="aliases")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                (
                    "is_default",
                    models.BooleanField(
                        default=False,
                        help_text="It takes questions that name no target. The path that was the default stops being it.",
                        verbose_name="workspace default",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="paths",
                        to="catalog.table",
                        verbose_name="table",
                    ),
                ),
            ],
            options={
                "verbose_name": "analytic path",
                "verbose_name_plural": "analytic paths",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        db_index=True,
                        max_length=100,
                        validators=[django.core.validators.ProhibitNullCharactersValidator()],
                        verbose_name="name",
                    ),
                ),
                ("synonyms", catalog.fields.NamesField(blank=True, default=list, verbose_name="synonyms")),
                (
                    "definition",
                    models.TextField(
                        validators=[
                            django.core.validators.MaxLengthValidator(4000),
                            django.core.validators.ProhibitNullCharactersValidator(),
                        ],
                        verbose_name="definition",
                    ),
                ),
                ("tables", catalog.fields.NamesField(blank=True, default=list, verbose_name="linked tables")),
                ("columns", catalog.fields.NamesField(blank=True, default=list, verbose_name="linked columns")),
                (
                    "condition",
                    models.TextField(
                        blank=True,
                        validators=[
                            django.core.validators.MaxLengthValidator(4000),
                            django.core.validators.ProhibitNullCharactersValidator(),
                        ],
                        verbose_name="SQL condition",
                    ),
                ),
                (
                    "owner",
                    models.CharField(
                        blank=True,
                        max_length=150,
                        validators=[django.core.validators.ProhibitNullCharactersValidator()],
                        verbose_name="owner",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("draft", "Draft"), ("approved", "Approved"), ("retired", "Retired")],
                        default="approved",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                (
                    "level",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=1,
                        verbose_name="security level",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="terms",
                        to="catalog.source",
                        verbose_name="source",
                    ),
                ),
            ],
            options={
                "verbose_name": "term",
                "verbose_name_plural": "glossary terms",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="ValueName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("value", models.CharField(max_length=255, verbose_name="stored value")),
                ("names", catalog.fields.NamesField(blank=True, default=list, verbose_name="names")),
                (
                    "dimension",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="values",
                        to="catalog.dimension",
                        verbose_name="dimension",
                    ),
                ),
            ],
            options={
                "verbose_name": "value name",
                "verbose_name_plural": "value names",
                "ordering": ["dimension_id", "value"],
            },
        ),
        migrations.AddConstraint(
            model_name="table",
            constraint=models.UniqueConstraint(fields=("source", "schema", "name"), name="one_table_per_name"),
        ),
        migrations.AddConstraint(
            model_name="entitytable",
            constraint=models.UniqueConstraint(fields=("entity", "role"), name="one_table_per_role"),
        ),
        migrations.AddConstraint(
            model_name="column",
            constraint=models.UniqueConstraint(fields=("table", "name"), name="one_column_per_name"),
        ),
        migrations.AddConstraint(
            model_name="valuename",
            constraint=models.UniqueConstraint(fields=("dimension", "value"), name="one_row_per_value"),
        ),
    ]
