from agent.tool_registry import ToolContext, source_of
from catalog.cancellation import Cancellation
from governance import gateway
from governance.access import access_of
from governance.actors import Actor
from portal.management.terminal import UserCommand, on_interrupt


class Command(UserCommand):
    help = "Run one read-only SQL query under a user's grants."
    text_help = "The SQL."

    def act(self, actor: Actor, text: str, source: str) -> None:
        source = source or source_of(ToolContext(actor, access_of(actor)), text)
        cancellation = Cancellation()
        with on_interrupt(cancellation.request):
            result = gateway.run_query(actor, source, text, cancellation=cancellation).shown()
        if self.as_json:
            self.print_json(result)
            return
        self.print_result(result)
        for caveat in result["caveats"]:
            self.note(caveat)
