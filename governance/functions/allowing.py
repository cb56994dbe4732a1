"""Checks the list of a source's own functions that an admin allows."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.engines import ENGINES, engine_for
from catalog.errors import StewardError
from catalog.models import Source
from governance.guard.dialects import DIALECTS

NAME = re.compile(r"(?:[\w$-]+\.){0,2}[\w$]+")


def check_allowed_functions(source: Source) -> None:
    """Raise `ValidationError`. It asks the source about names that are new, so call it outside any transaction."""
    stored = Source.objects.filter(pk=source.pk, engine=source.engine).values_list("functions", flat=True).first() or []
    names = Source._meta.get_field("functions").clean(source.functions, source)
    if not (added := [name for name in names if name not in stored]) or not source.url:
        return
    dialect = DIALECTS[ENGINES[source.engine].dialect]
    if dialect.system_schemas is None:
        raise _invalid(_("Functions cannot be allowed on %(engine)s.") % {"engine": ENGINES[source.engine].label})
    try:
        builtins = {each.name.lower() for each in engine_for(source.url).builtins()} | dialect.functions
    except StewardError as error:
        raise _invalid(error.message) from error
    for name in added:
        if not NAME.fullmatch(name):
            message = _("Write %(name)s as function or schema.function, without quotes, arguments or wildcards.")
            raise _invalid(message % {"name": name})
        *schema, bare = name.lower().split(".")
        # Some built-ins read files or run SQL that is given as text, which no grant could restrict.
        if bare in builtins or not dialect.system_schemas.isdisjoint(schema):
            message = _("%(name)s is the engine's own, or has a built-in's name. List only the source's own functions.")
            raise _invalid(message % {"name": name})


def _invalid(message: str) -> ValidationError:
    return ValidationError({"functions": message})
