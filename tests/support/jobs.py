from governance.workbench import jobs
from governance.workbench.models import jobs as models_jobs


def run_jobs():
    """Be the job worker until nothing is queued. Return the jobs as they ended, oldest first."""
    ran = []
    while job := models_jobs.Job.objects.filter(status="queued").last():
        jobs.run_job(str(job.pk), job.attempt)
        ran += models_jobs.Job.objects.filter(pk=job.pk)
    return ran
