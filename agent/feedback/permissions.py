"""What a reviewer may see of other people's turns."""

from functools import cached_property

from django.db.models import QuerySet

from agent.models.traces import Concern
from catalog import snapshot
from catalog.info import SourceInfo, TableInfo
from catalog.models import Term
from fewshot.models import Example
from governance import curation
from governance.access import access_of
from governance.actors import Actor
from governance.models import Role


class Sight:
    def __init__(self, actor: Actor) -> None:
        self.actor, self.access = actor, access_of(actor)
        self.admin = actor.has_role(Role.ADMIN)
        self.catalog = snapshot.current()
        stewarded = set(actor.stewarded_sources().values_list("pk", flat=True))
        self.sources: dict[int, SourceInfo] = {s.id: s for s in self.catalog.sources.values() if s.id in stewarded}

    def concerns(self) -> QuerySet[Concern]:
        """A steward's are those whose every source is theirs, within their clearance. Check `clears` as well."""
        if self.admin:
            return Concern.objects.all()
        theirs = "|".join(map(str, [0, *self.sources]))  # no source has the id 0
        return Concern.objects.filter(sources__regex=f"^({theirs})(,({theirs}))*$", level__lte=self.access.clearance)

    def clears(self, tables: list[int]) -> bool:
        """A table's level may have been raised since."""
        return all(self._cleared(self.tables[pk].level) for pk in tables if pk in self.tables)

    def sees(self, needs: list[str], level: int = 0) -> bool:
        """Whether they could read this in the admin site as well. `needs` are those of a prompt's `Part`."""
        return self._cleared(level) and all(map(self._sees, needs))

    def _sees(self, need: str) -> bool:
        kind, _, pk = need.rpartition(":")
        match kind:
            case "" if pk.isdigit():
                return int(pk) in self.tables and self._cleared(self.tables[int(pk)].level)
            case "source":
                return int(pk) in self.sources
            case "term":
                return int(pk) in self._terms
            case "example":
                return int(pk) in self._examples
        return False

    def sees_values(self, table_id: int) -> bool:
        """Whether their own grants show every value of the table's dimensions."""
        for policy in self.access.policies.values():
            if seen := policy.tables.get(table_id):
                columns = {each.column for each in policy.source.dimensions if each.table_id == table_id}
                return not seen.filtered and columns <= {column.name for column in seen.columns} - seen.masked
        return False

    def _cleared(self, level: int) -> bool:
        return self.admin or level <= self.access.clearance

    @cached_property
    def tables(self) -> dict[int, TableInfo]:
        return {pk: table for source in self.sources.values() for pk, table in source.tables.items()}

    @cached_property
    def _terms(self) -> set[int]:
        return set(curation.visible(self.actor, Term).values_list("pk", flat=True))

    @cached_property
    def _examples(self) -> set[int]:
        return set(curation.visible(self.actor, Example).values_list("pk", flat=True))
