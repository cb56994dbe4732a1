"""What the demo's users have been doing. It goes through the services, and the server's worker runs its jobs."""

from governance.actors import Actor, Door
from governance.mart_store import store_url
from governance.models import User
from governance.workbench import marts, pipelines, saved_queries
from governance.workbench.quality.checking import PIPELINE as QUALITY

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
        saved_queries.save(analyst, name=name, source="tpch", sql=sql)
    for pipeline in pipelines.list_pipelines(steward, QUALITY):
        pipelines.run_now(steward, pipeline.id)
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
    return Actor(User.objects.get(username=name), Door.COMMAND, metered=False)
