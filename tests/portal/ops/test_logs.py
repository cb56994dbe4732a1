import sys

import pytest

from tests.support.installation import Installation

SCRIPT = """
import logging, threading, warnings
import django
from portal.ops.logs import log_what_python_prints
log_what_python_prints()
django.setup()
from django.test import Client
from portal.runtime.celery import app
from portal.pages import login
app.log.setup(loglevel="WARNING")
secret = "ada@" + "example.com"
def fail(*given):
    raise ValueError(f"failed for {secret}")
for name in ("uvicorn.error", "celery.task", "celery.worker", "django.server"):
    logging.getLogger(name).error("%s saw %s", name, secret)
logging.error("a wrong format %d", secret)
warnings.warn(f"warned of {secret}")
thread = threading.Thread(target=fail)
thread.start()
thread.join()
login.accounts.setup_is_open = fail
Client(raise_request_exception=False).get("/setup/MA:1v:" + "hush-hush", HTTP_HOST="localhost")
logging.error("/login?next=%2Finvitation%2FMQ%2F" + "hush")
"""


@pytest.mark.slow
def test_errors_reach_standard_error_without_personal_data_or_tokens(tmp_path):
    steward = Installation(tmp_path)
    steward.command = [sys.executable, "-c", SCRIPT]
    log = steward.run().stderr
    assert ("ada@" in log, "hush" in log) == (False, False), log
    assert (log.count("saw [email]"), log.count("ValueError: failed for [email]")) == (4, 2), log
    for kept in ("Internal Server Error: /setup/[credential]", "a wrong format", "warned of [email]"):
        assert kept in log
