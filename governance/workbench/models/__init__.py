from governance.workbench.models import boards, changes, delivery, jobs, marts, quality, queries  # noqa: F401
