import pytest

from catalog.errors import StewardError
from governance import approvals
from governance.gateway import run_query
from governance.workbench import marts
from tests.catalog.engines.databases import change, create
from tests.support import shop as shop_data
from tests.support.asking import apply_workspace, load_workspace
from tests.support.jobs import run_jobs

SALES = (
    "SELECT c.region, sum(o.amount) AS sales FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.region"
)


@pytest.fixture(autouse=True)
def own_store(settings, tmp_path):
    settings.STEWARD_HOME = tmp_path


@pytest.fixture
def shop(db, tmp_path):
    """The shop, with `stella` as its steward, and `reader`, of the group `readers`, who has no grant."""
    url = shop_data.sqlite_url(tmp_path / "shop.db")
    workspace = shop_data.workspace(url)
    workspace["users"] += [{"name": "stella", "role": "steward"}, {"name": "reader", "groups": ["readers"]}]
    workspace["sources"][0]["stewards"] = ["stella"]
    del workspace["metrics"], workspace["dimensions"]
    people = load_workspace(workspace, tmp_path)
    people.run = lambda script: change(url, script)
    return people


@pytest.fixture(params=["duckdb", "postgresql"])
def store(request, settings):
    if request.param == "postgresql":
        settings.STEWARD_MART_URL = request.getfixturevalue("postgres").create()
    return request.param


def owner_of(request, tmp_path, engine, script):
    url = create(request, engine, script)
    grants = [{"user": "ann", "source": "data", "table": "*", "reveal": "*"}]
    workspace = {"sources": [{"name": "data", "url": url}], "users": [{"name": "ann"}], "grants": grants}
    return apply_workspace(workspace, tmp_path).ann, url


def build(actor, name="regional_sales", sql=SALES, source="shop", **options):
    mart = marts.create_mart(actor, name, source, sql, **options)
    assert [(job.status, job.error) for job in run_jobs()] == [("done", "")]
    return mart.pk


def refresh(actor, pk, **options):
    marts.refresh_mart(actor, pk, **options)
    return run_jobs()[-1]


def share(shop, owner, pk, **options):
    approvals.approve(shop.stella, marts.request_sharing(owner, pk, groups=["readers"], **options).pk)


def read(actor, sql="SELECT * FROM regional_sales ORDER BY 1"):
    """The rows, or None if the mart is not there for the actor."""
    try:
        return run_query(actor, "@marts", sql).rows
    except StewardError as error:
        if error.code in ("unknown_source", "unknown_table"):
            return None
        raise


def code_of(function, *args, **options):
    with pytest.raises(StewardError) as raised:
        function(*args, **options)
    return raised.value.code
