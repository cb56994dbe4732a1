import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import catalog.fields


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0006_generated_and_added_columns"),
    ]

    operations = [
        migrations.AddField(
            model_name="column",
            name="date_layouts",
            field=catalog.fields.NamesField(blank=True, default=list, editable=False),
        ),
        migrations.AddField(
            model_name="dimension",
            name="exact",
            field=models.BooleanField(
                default=False,
                help_text="Values that differ only in case or outer spaces stay apart, as codes may need to.",
                verbose_name="exact spelling",
            ),
        ),
        migrations.AddField(
            model_name="dimension",
            name="expression",
            field=models.TextField(
                blank=True,
                help_text="SQL over the table's columns, such as CASE WHEN amount >= 100 THEN 'large' ELSE 'small' END.",
                verbose_name="expression",
            ),
        ),
        migrations.AddField(
            model_name="dimension",
            name="grain",
            field=models.CharField(
                blank=True,
                choices=[
                    ("day", "Day"),
                    ("week", "Week"),
                    ("month", "Month"),
                    ("quarter", "Quarter"),
                    ("year", "Year"),
                    ("fiscal_quarter", "Fiscal quarter"),
                    ("fiscal_year", "Fiscal year"),
                ],
                default="",
                help_text="If its values are dates.",
                max_length=16,
                verbose_name="group dates by",
            ),
        ),
        migrations.AddField(
            model_name="dimension",
            name="spelling_varies",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="dimension",
            name="table",
            field=models.ForeignKey(
                blank=True,
                help_text="Needed only for an expression. Other dimensions take it from their column.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="dimensions",
                to="catalog.table",
                verbose_name="table",
            ),
        ),
        migrations.AddField(
            model_name="dimension",
            name="via",
            field=catalog.fields.NamesField(
                blank=True,
                default=list,
                help_text="Needed only if several joins lead to its table. Each step is a table, a join's name, or a join's column as table.column.",
                verbose_name="join path",
            ),
        ),
        migrations.AddField(
            model_name="join",
            name="name",
            field=models.CharField(
                blank=True,
                help_text="Optional. A dimension's join path can name it.",
                max_length=100,
                verbose_name="name",
            ),
        ),
        migrations.AddField(
            model_name="join",
            name="repeats",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="metric",
            name="balance",
            field=models.CharField(
                blank=True,
                choices=[("first", "The period's first value"), ("last", "The period's last value")],
                default="",
                help_text="For a figure that does not add up over time, such as stock: only the rows of that date count.",
                max_length=5,
                verbose_name="balance",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="balance_per",
            field=catalog.fields.NamesField(
                blank=True,
                default=list,
                help_text="Columns, such as account_id. Each of their values has its own first or last date.",
                verbose_name="balance per",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="compact",
            field=models.BooleanField(
                default=False, help_text="As in 1.2M, or 120만.", verbose_name="shorten large figures"
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="currency",
            field=models.CharField(
                blank=True,
                help_text="Give a three-letter code in capitals, such as USD or KRW.",
                max_length=3,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[A-Z]{3}\\Z", "Give a three-letter code in capitals, such as USD or KRW."
                    )
                ],
                verbose_name="currency",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="decimals",
            field=models.PositiveSmallIntegerField(
                blank=True,
                null=True,
                validators=[django.core.validators.MaxValueValidator(10)],
                verbose_name="decimal places",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="empty_value",
            field=models.IntegerField(
                blank=True,
                help_text="The figure where there are no rows, such as 0.",
                null=True,
                verbose_name="value when empty",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="every_period",
            field=models.BooleanField(
                default=False,
                help_text="A day, week or month with no rows is listed too.",
                verbose_name="show every period",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="format_style",
            field=models.CharField(
                blank=True,
                choices=[("number", "Number"), ("currency", "Currency"), ("percent", "Percent")],
                default="number",
                help_text="Percent shows 0.15 as 15%.",
                max_length=8,
                verbose_name="display format",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="formula",
            field=models.TextField(
                blank=True,
                help_text="Arithmetic over the names of other metrics, such as revenue / orders.",
                verbose_name="formula",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="input_only",
            field=models.BooleanField(
                default=False,
                help_text="Formulas can use it, but it is not offered by itself.",
                verbose_name="input only",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="kind",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="metrics",
                to="catalog.entitykind",
                verbose_name="entity kind",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="problem",
            field=models.TextField(blank=True, editable=False, verbose_name="problem"),
        ),
        migrations.AddField(
            model_name="metric",
            name="role",
            field=models.SlugField(
                blank=True, db_index=False, help_text="As it is written on the entities.", verbose_name="logical role"
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="role_date_column",
            field=models.CharField(
                blank=True,
                help_text="Its name, which is the same in each table.",
                max_length=255,
                verbose_name="date column of the role",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="role_metric_id",
            field=models.BigIntegerField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="metric",
            name="source",
            field=models.ForeignKey(
                blank=True,
                help_text="Needed only for a formula. Other metrics take it from their table or entity kind.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="metrics",
                to="catalog.source",
                verbose_name="source",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="unit",
            field=models.CharField(
                blank=True, help_text="It follows the figure, as in 12 kg.", max_length=20, verbose_name="unit"
            ),
        ),
        migrations.AlterField(
            model_name="dimension",
            name="column",
            field=models.ForeignKey(
                blank=True,
                help_text="Its values are shown.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="dimensions",
                to="catalog.column",
                verbose_name="column",
            ),
        ),
        migrations.AlterField(
            model_name="metric",
            name="aggregate",
            field=models.TextField(
                blank=True, help_text="SQL over the table's columns, such as SUM(amount).", verbose_name="aggregate"
            ),
        ),
        migrations.AlterField(
            model_name="metric",
            name="date_format",
            field=models.CharField(
                blank=True,
                choices=[
                    ("yyyymmdd", "YYYYMMDD"),
                    ("ymd", "Year first, as in 24.01.31"),
                    ("dmy", "Day first, as in 31/01/2024 or 31/01/24"),
                    ("mdy", "Month first, as in 01/31/2024 or 01/31/24"),
                ],
                default="",
                help_text="Needed only if dates are stored as text or numbers, and their order could be read two ways.",
                max_length=10,
                verbose_name="date format",
            ),
        ),
        migrations.AlterField(
            model_name="metric",
            name="table",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="metrics",
                to="catalog.table",
                verbose_name="table",
            ),
        ),
        migrations.CreateModel(
            name="Calendar",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "fiscal_year_start",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "January"),
                            (2, "February"),
                            (3, "March"),
                            (4, "April"),
                            (5, "May"),
                            (6, "June"),
                            (7, "July"),
                            (8, "August"),
                            (9, "September"),
                            (10, "October"),
                            (11, "November"),
                            (12, "December"),
                        ],
                        default=1,
                        verbose_name="first month of the fiscal year",
                    ),
                ),
                (
                    "week_start",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "Monday"),
                            (2, "Tuesday"),
                            (3, "Wednesday"),
                            (4, "Thursday"),
                            (5, "Friday"),
                            (6, "Saturday"),
                            (7, "Sunday"),
                        ],
                        default=1,
                        verbose_name="first day of the week",
                    ),
                ),
            ],
            options={
                "verbose_name": "calendar",
                "verbose_name_plural": "calendar",
                "constraints": [models.CheckConstraint(condition=models.Q(("pk", 1)), name="one_calendar")],
            },
        ),
    ]
