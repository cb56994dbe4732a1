from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class IncidentsConfig(AppConfig):
    name = "agent.incidents"
    verbose_name = _("Incidents")

    def ready(self) -> None:
        from agent.incidents.analysis import job
        from agent.incidents.delivery import outbox, pull_requests, review, slack
        from agent.incidents.intake import receiving, selectors, services
        from agent.incidents.models import Fix, SlackMessage
        from governance.access.dependencies import USER_CHECKS, On
        from governance.workbench import jobs

        services.register_rule()
        services.register_target()
        review.register_kind()
        USER_CHECKS[On.SERVICE] = selectors.still_sees
        jobs.register(receiving.JOB, job.analyse)
        jobs.register(outbox.JOBS[Fix], pull_requests.deliver)
        jobs.register(outbox.JOBS[SlackMessage], slack.send)
        jobs.register(slack.REPLY, slack.reply)
