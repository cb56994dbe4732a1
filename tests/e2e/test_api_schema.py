"""Requests generated from the OpenAPI schema, fitting it or not, never get a server error."""

import os
import re

import pytest

from tests.support.installation import Installation

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("TEST_API_EXAMPLES", "2"))  # for each call, user and mode
SEED = int(os.environ.get("TEST_API_SEED", "1"))
# These would connect to an address from the request, or end the caller's own access.
LEFT_OUT = re.compile(r"(?!GET)\w+ /api/v1/((sources|models|services)(/\{id\}(/test)?)?|slack/.*|tokens.*)")
# Generated names and ids nearly always miss, and would leave the code behind a look-up untried.
REAL = {"source": "tpch", "table": "orders", "name": "orders", "pipeline_id": "sync:1", "sql": "SELECT 1 AS one"}


@pytest.fixture(scope="module")
def demo(postgres, tmp_path_factory):
    variables = {"DATABASE_URL": postgres.create(), "STEWARD_MODEL": ""}  # it refuses more values than SQLite does
    with Installation(tmp_path_factory.mktemp("demo"), **variables).migrated() as installation:
        installation.serve("demo")
        installation.tokens = {user: installation.token(user) for user in ("analyst", "admin")}
        yield installation


@pytest.fixture(scope="module")
def cases(demo):
    import hypothesis  # here, as `make test` collects this file too
    import schemathesis

    with demo.client(demo.tokens["admin"]) as client:
        schema = schemathesis.openapi.from_dict(client.get("/schema?format=json").json())
        own_id = client.get("/users?search=admin").json()["results"][0]["id"]
    found = []
    for operation in (result.ok() for result in schema.get_all_operations()):
        if LEFT_OUT.fullmatch(operation.label):
            continue
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=2 * EXAMPLES,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
            deadline=None,
            database=None,
        )
        @hypothesis.given(hypothesis.strategies.one_of(modes))
        def gather(case):
            if len(found) % 2:
                aim_at_real_things(case)
            if case.method == "GET" or not re.fullmatch(rf"/api/v1/users/0*{own_id}", case.formatted_path):
                found.append(case)

        gather()
    return sorted(found, key=lambda case: case.method == "DELETE")


def aim_at_real_things(case):
    for part in (case.path_parameters, case.query, case.body):
        for name, value in part.items() if isinstance(part, dict) else ():
            if type(value) is str:
                part[name] = REAL.get(name, value)
            elif type(value) is int and re.fullmatch(r"(.*_)?id|source|table|column|user|group|set|page", name):
                part[name] = 2


@pytest.mark.parametrize("user", ["analyst", "admin"])
def test_no_request_gets_a_server_error(demo, cases, user):
    headers = {"Authorization": f"Bearer {demo.tokens[user]}"}
    faults = {}
    for case in cases:
        status = case.call(base_url=demo.url, headers=headers, allow_redirects=False, timeout=90).status_code
        if status >= 500 and status not in (502, 504):  # those say that a source or a model is down
            faults[case.operation.label] = ascii((case.path_parameters, case.query, case.body))[:500]

    assert faults == {}, demo.output()[-5000:]
    with demo.client(demo.tokens[user]) as client:
        assert client.get("/ai/agent/threads").status_code == 200  # no call locked the user out
