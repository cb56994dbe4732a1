from governance.workbench import jobs


def run_jobs():
    """Be the job worker until nothing is queued. Return the jobs as they ended, oldest first."""
    ran = []
    while job := jobs.Job.objects.filter(status="queued").last():
        jobs.run_job(str(job.pk), job.attempt)
        ran += jobs.Job.objects.filter(pk=job.pk)
    return ran
