"""The tool that chooses a chart."""

from django.utils.translation import gettext_lazy

from agent.tool_registry import Output, Priority, ToolContext, tool
from governance.charts.spec import Chart


@tool(gettext_lazy("Draw a chart"), Output.OTHER, useful=lambda access: bool(access.sources), priority=Priority.LOW)
def show_chart(context: ToolContext, request: Chart) -> Chart:
    """Draw the last result as another type of chart, graph or plot. Without this, a suitable one is drawn anyway."""
    return request
