from governance.workbench.models import changes, jobs, marts, quality, queries  # noqa: F401
