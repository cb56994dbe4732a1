"""Run by test_postgresql.py on PostgreSQL: threads append while the trail is being verified."""

import sys
from concurrent.futures import ThreadPoolExecutor

import django

django.setup()

from django.db import connection, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from governance import audit  # noqa: E402
from governance.actors import Actor  # noqa: E402
from governance.audit import trail  # noqa: E402
from governance.audit.pruning import cut  # noqa: E402
from governance.audit.verification import verify  # noqa: E402
from portal.management.server import migrate  # noqa: E402


def write(_writer):
    for n in range(20):
        with transaction.atomic():
            audit.record(Actor.operator(), audit.Event.QUERY_RUN, sql="SELECT '서울'")
            transaction.set_rollback(n % 4 == 0)
    connection.close()


def shorten(moment):
    while cut(Actor.operator(), moment):
        pass
    connection.close()


migrate()
for _ in range(10):
    audit.record(Actor.operator(), audit.Event.QUERY_RUN)
trail.BATCH, old = 2, timezone.now()
with ThreadPoolExecutor(8) as pool:
    writers = [pool.submit(shorten, old), *(pool.submit(write, n) for n in range(8))]
    while not all(writer.done() for writer in writers):
        if fault := verify().fault:
            sys.exit(fault)
    for writer in writers:
        writer.result()
print(verify().head)
