from django.db import models

from governance.models.users import User


class Pace(models.Model):
    """When a user made their latest tool calls and queries. All processes count in this one row."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    times = models.TextField()  # a JSON list of seconds since the epoch, oldest first

    def __str__(self) -> str:
        return str(self.user_id)
