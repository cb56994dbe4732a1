from django.conf import settings
from django.utils.translation import gettext as _

from portal.demo.loading import load_demo
from portal.management.commands import serve


class Command(serve.Command):
    help = "Load the demo workspace once, print its logins, and serve."

    def prepare(self) -> None:
        logins = load_demo()
        if logins is None:
            message = _(
                "The demo was not loaded: the installation in %(home)s already uses some of its names. "
                "To try the demo, set STEWARD_HOME to an empty folder."
            )
            self.stdout.write(message % {"home": settings.STEWARD_HOME})
        elif logins:
            self.stdout.write(_("Demo logins (user, password):"))
            for name, password in logins.items():
                self.stdout.write(f"  {name:<10}{password}")
