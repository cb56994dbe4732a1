"""Checks a query's use of a source's custom types, their fields, and allowed functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from catalog.engines import dialect_of, spelling_of
from catalog.info import SourceInfo, derived
from catalog.sql.types import OwnType
from governance.guard.policy import Policy

Name = tuple[str, ...]  # folded, in each way that a query may spell it


@dataclass(frozen=True)
class Own:
    functions: Mapping[Name, str]  # to the SQL for its schema
    types: Mapping[Name, OwnType]
    fields: frozenset[str]
    withheld: frozenset[str]  # the names of the other types


@derived(maxsize=16)
def own_in(source: SourceInfo) -> Own:
    """For the definitions that admins and stewards write."""
    return _own(source, lambda type_: True)


@derived(maxsize=256)
def own_for(policy: Policy) -> Own:
    """An enum's values are data, so a type that columns have is there only for those who can read one of them."""
    clear = {
        (seen.table.schema, seen.table.name, column.name)
        for seen in (policy.tables.values() if policy.source.types else ())
        for column in seen.columns
        if column.name not in seen.masked
    }
    return _own(policy.source, lambda type_: not type_.columns or not clear.isdisjoint(map(tuple, type_.columns)))


def _own(source: SourceInfo, sees: Callable[[OwnType], bool]) -> Own:
    dialect, spelling = dialect_of(source), spelling_of(source)
    default = spelling.schema_parts(source.default_schema)
    functions, allowed = {}, set(dialect.functions)
    for function in source.functions:
        schema, _dot, name = function.rpartition(".")
        schema = schema or source.default_schema
        allowed.add(f"{schema}.{name}")
        parts = [*spelling.schema_parts(schema), name]
        for skipped in range(len(parts)):
            if parts[:skipped] == default[:skipped]:
                functions[tuple(map(dialect.fold, parts[skipped:]))] = spelling.schema(schema)
    seen = {type_.declared: type_ for type_ in source.types if sees(type_)}
    # A cast runs the checks of a type and of its parts, so those may call only what the query itself may.
    castable = {name for name, type_ in seen.items() if not type_.is_table and allowed.issuperset(type_.calls)}
    built_in = {part for type_ in seen.values() for part in type_.parts if part.split()[0] in (dialect.types or ())}
    while unfit := {name for name in castable if {*seen[name].parts} - castable - built_in}:
        castable -= unfit
    types = {
        tuple(map(dialect.fold, parts)): type_
        for type_ in seen.values()
        for parts in [(type_.schema, type_.name), *[(type_.name,)] * type_.bare]
        if type_.declared in castable
    }
    fields = frozenset(field for type_ in seen.values() for field in type_.fields)
    return Own(functions, types, fields, withheld=frozenset(t.name for t in source.types if t.declared not in seen))
