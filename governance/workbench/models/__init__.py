from governance.workbench.models import changes, exports, jobs, marts, quality, queries  # noqa: F401
