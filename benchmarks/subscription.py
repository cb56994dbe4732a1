"""Sends a board to 200 readers with 5 distinct policies, by e-mail, and counts what PostgreSQL is asked."""

import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from django.conf import settings

from benchmarks.reader import start
from tests.support.mail import MailServer, images_of
from tests.support.programs import postgres_server

READERS, POLICIES = 200, 5
SCRIPT = f"""
CREATE TABLE orders AS
  SELECT n AS id, 'region ' || n % {POLICIES} AS region, n % 97 AS amount, current_date - n % 401 AS day
  FROM generate_series(1, 200000) n;
"""
TILES = [
    {"title": "Sales", "query": {"metric": "sales", "period": "last month", "compare": "previous_period"}},
    {"title": "By month", "query": {"metric": "sales", "grain": "month", "period": "last 12 full months"}},
    {"title": "By weekday", "query": {"metric": "sales", "group_by": ["weekday"]}},
    {"title": "Largest", "source": "shop", "sql": "SELECT id, amount FROM orders ORDER BY amount DESC, id LIMIT 5"},
]


def workspace(url: str) -> dict[str, object]:
    on = {"source": "shop", "table": "orders"}
    users = [
        {
            "name": f"u{n}",
            "email": f"u{n}@example.com",
            "groups": ["all"],
            "attributes": {"region": f"region {n % POLICIES}"},
        }
        for n in range(READERS)
    ]
    return {
        "sources": [{"name": "shop", "url": url}],
        "users": users,
        "grants": [{"group": "all", **on, "rows": "region = :region"}],
        "metrics": [{"name": "sales", **on, "aggregate": "SUM(amount)", "date_column": "day"}],
        "boards": [{"name": "Review", "owner": "u0", "groups": ["all"], "tiles": TILES}],
        "subscriptions": [{"board": "Review", "owner": "u0", "to_readers": True}],
    }


def main() -> None:
    start()
    from catalog.engines import ENGINES
    from governance.models import AuditRecord
    from governance.workbench import jobs
    from governance.workbench.delivery import subscriptions
    from tests.support.asking import apply_workspace
    from tests.support.jobs import run_jobs

    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres, MailServer() as mail:
        owner = apply_workspace(workspace(postgres.create(SCRIPT)), Path(folder)).u0
        run_jobs()
        settings.STEWARD_URL, settings.STEWARD_EMAIL_URL = "http://127.0.0.1", mail.url
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mail.port
        engine = ENGINES["postgresql"]
        with patch.object(engine, "run", autospec=True, side_effect=engine.run) as asked:
            job, began = subscriptions.run_now(owner, subscriptions.visible(owner).get().pk), time.perf_counter()
            jobs.run_job(str(job.pk), job.attempt)
            computed = time.perf_counter()
            run_jobs()
            sent = time.perf_counter()

    # Without its reader's region, a query reads the same under every policy.
    queries = [call.args[1].sql for call in asked.call_args_list]
    runs = Counter(sql.translate(str.maketrans("", "", "0123456789")) for sql in queries if "'region " in sql)
    on_record = Counter(AuditRecord.objects.filter(event="query_run").values_list("actor", flat=True))
    images = [image for message in mail.messages for image in images_of(message)]
    print(f"{READERS} readers, {POLICIES} policies, {len(TILES)} tiles")
    print(f"queries put to PostgreSQL  {runs.total():4}   each of {len(runs)} ran {set(runs.values())} times (aim: 5)")
    print(f"checks of the columns      {len(queries) - runs.total():4}   which read no rows")
    print(f"queries on record          {on_record.total():4}   for {len(on_record)} readers")
    print(f"e-mails received           {len(mail.messages):4}   with {len(images)} charts, {len(set(images))} distinct")
    print(f"computing {computed - began:.1f} s, drawing and sending {sent - computed:.1f} s")


if __name__ == "__main__":
    main()
