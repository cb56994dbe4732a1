"""What the demo's users have been doing. It goes through the services, and the server's worker runs its jobs."""

import os
import shutil
import subprocess
from pathlib import Path

from django.contrib.auth.models import Group
from django.db import transaction
from django.utils.translation import gettext as _

from agent.incidents.code.layout import Layout
from agent.incidents.code.traces import parse_trace
from agent.incidents.intake.formats import Report
from agent.incidents.intake.receiving import receive
from agent.incidents.models import Incident, Service
from governance import curation
from governance.access.marts import store_url
from governance.actors import Actor, EntryPoint
from governance.models import User
from governance.workbench import editor, marts, pipelines
from governance.workbench.delivery import alerts
from governance.workbench.quality.checks import PIPELINE as QUALITY

SAVED = {
    "Late deliveries by ship mode": """\
SELECT l_shipmode AS ship_mode,
       COUNT(*) AS order_lines,
       ROUND(100.0 * COUNT(*) FILTER (WHERE l_receiptdate > l_commitdate) / COUNT(*), 1) AS late_percent
FROM lineitem
GROUP BY ship_mode
ORDER BY late_percent DESC""",
    "Suppliers with a negative balance": """\
SELECT s_name AS supplier, n_name AS nation, s_acctbal AS balance
FROM supplier
JOIN nation ON n_nationkey = s_nationkey
WHERE s_acctbal < 0
ORDER BY balance""",
}
MART = """\
SELECT day, channel, spend, conversions,
       spend / NULLIF(conversions, 0) AS won_per_conversion
FROM marketing_daily"""


def start_work() -> None:
    analyst, steward = (_acting(name) for name in ("analyst", "steward"))
    for name, sql in SAVED.items():
        editor.save(analyst, name=name, source="tpch", sql=sql)
    for pipeline in pipelines.list_pipelines(steward, QUALITY):
        pipelines.run_now(steward, pipeline.id)
    for alert in alerts.visible(steward):
        alerts.run_now(steward, alert.pk)
    if store_url():
        about = "What winning one customer cost. 전환 1건당 비용."
        marts.create_mart(
            analyst,
            "acquisition_cost",
            "crm",
            MART,
            description=about,
            schedule="daily",
            key_columns=["day", "channel"],
            change_column="day",
        )


def _acting(name: str) -> Actor:
    return Actor(User.objects.get(username=name), EntryPoint.COMMAND, metered=False)


NAME = "checkout"
FILES = {
    "README.md": "# checkout\n\nPrices a cart. `python main.py` prints two receipts.\n",
    "main.py": """\
from checkout.receipts import receipt

print(receipt([("kettle", 1), ("mug", 4)], coupon="WELCOME"))
print(receipt([("mug", 2)], coupon="welcome"))
""",
    "checkout/__init__.py": "",
    "checkout/prices.py": """\
CENTS = {"kettle": 3900, "mug": 850}


def subtotal(cart):
    return sum(CENTS[product] * quantity for product, quantity in cart)
""",
    "checkout/coupons.py": '''\
PERCENT_OFF = {"WELCOME": 10, "SPRING": 15}


def is_valid(code):
    """Customers type codes in any case."""
    return code.upper() in PERCENT_OFF


def discount(cents, code):
    return cents * PERCENT_OFF[code] // 100
''',
    "checkout/receipts.py": """\
from checkout import coupons, prices


def receipt(cart, coupon=""):
    cents = prices.subtotal(cart)
    saved = coupons.discount(cents, coupon) if coupons.is_valid(coupon) else 0
    return {"subtotal": cents, "saved": saved, "total": cents - saved}
""",
}
# What `python main.py` prints in /srv/checkout, without the marks under each line. A test runs it and compares.
TRACE = """\
Traceback (most recent call last):
  File "/srv/checkout/main.py", line 4, in <module>
    print(receipt([("mug", 2)], coupon="welcome"))
  File "/srv/checkout/checkout/receipts.py", line 6, in receipt
    saved = coupons.discount(cents, coupon) if coupons.is_valid(coupon) else 0
  File "/srv/checkout/checkout/coupons.py", line 10, in discount
    return cents * PERCENT_OFF[code] // 100
KeyError: 'welcome'"""


def load_incident(folder: Path) -> None:
    """Its analysis is left for a person to start, so that starting the demo spends nothing on a model."""
    if not shutil.which("git") or Service.objects.filter(name=NAME).exists():
        return
    commit = _make_repository(folder / NAME)
    layout = Layout(FILES)
    suspects = [path for frame in parse_trace(TRACE).frames for path in layout.files_of(frame)]
    people = {
        "viewer_groups": Group.objects.filter(name="analysts"),
        "approver_groups": Group.objects.filter(name="curators"),
    }
    with transaction.atomic():
        service = Service(name=NAME, repository=str(folder / NAME), hourly_analyses=0)
        receive(curation.save(Actor.operator(), service, relations=people), [Report(TRACE)])
        note = _("The demo asks no model by itself. With a model set, press Analyse again for a cause and a fix.")
        service.incidents.update(status=Incident.Status.ANALYSED, commit=commit, suspects=suspects, no_fix=note)
        service.hourly_analyses = Service().hourly_analyses
        curation.save(Actor.operator(), service)


def _make_repository(folder: Path) -> str:
    for path, text in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    # The user's own configuration could ask for a signature, or run hooks.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=Steward demo", "-c", "user.email=demo@example.com", "-c", "maintenance.auto=false"]
    for arguments in (
        ["init", "--template=", "--initial-branch=main"],
        ["add", "--all"],
        ["commit", "--allow-empty", "--message=Price a cart"],
        ["rev-parse", "HEAD"],
    ):
        done = subprocess.run([*git, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return done.stdout.decode().strip()
