from governance.workbench.models import boards, changes, jobs, marts, quality, queries  # noqa: F401
