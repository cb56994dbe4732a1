"""Who connects over MCP, and what they call."""

from django.db import models
from django.utils import timezone

from agent.models.chat import Turn
from governance.models import ApiToken, User


class McpClient(models.Model):
    """A program, as it describes itself. Nothing is decided by that."""

    token = models.ForeignKey(ApiToken, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=100)
    version = models.CharField(max_length=100)
    protocol = models.CharField(max_length=100)
    first_seen = models.DateTimeField(default=timezone.now)
    last_seen = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-last_seen"]
        constraints = [models.UniqueConstraint(fields=["token", "name", "version"], name="one_row_per_mcp_client")]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class McpCall(models.Model):
    """It outlives its token and its turn, to be counted."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    token = models.ForeignKey(ApiToken, models.SET_NULL, null=True, related_name="+")
    turn = models.OneToOneField(Turn, models.SET_NULL, null=True, related_name="mcp_call")
    tool = models.CharField(max_length=100)
    site = models.TextField()  # the address at which the client reached Steward, for the links that it is given
    failed = models.BooleanField(default=False)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.tool
