"""An admin page's form and inline rows, compared with what is stored now. `portal/http/stale_forms.py` has the idea."""

import json
import re
from typing import Any

from django.contrib.admin.utils import flatten_fieldsets
from django.db.models import Model
from django.forms import BaseInlineFormSet
from django.http import HttpRequest, QueryDict
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from portal.http import stale_forms
from portal.http.stale_forms import SEEN, Input


def stored_inputs(page: Any, request: HttpRequest, obj: Model) -> dict[str, Input]:
    """Those of the object, and of the rows that the request shows or sends."""
    fields = flatten_fieldsets(page.get_fieldsets(request, obj))
    inputs = stale_forms.inputs_of(page.get_form(request, obj, change=True, fields=fields)(instance=obj))
    for formset in _formsets(page, request, obj):
        for row in formset.initial_forms:
            if row.instance.pk:
                inputs |= stale_forms.inputs_of(
                    formset.form(instance=row.instance, prefix=row.prefix), str(row.instance)
                )
    return inputs


def bring_up_to_date(page: Any, request: HttpRequest, obj: Model) -> list[str]:
    """Merge the newer values into `request.POST`, and return a sentence for each."""
    gone = []
    for formset in _formsets(page, request, obj):
        if not all(row.instance.pk for row in formset.initial_forms):
            request.POST, told = _without_deleted_rows(request.POST, formset)  # type: ignore[assignment]
            gone += told
    request.POST, changes = stale_forms.merge(request.POST, stored_inputs(page, request, obj))  # type: ignore[assignment]
    return changes + gone


def _formsets(page: Any, request: HttpRequest, obj: Model) -> list[BaseInlineFormSet[Any, Any, Any]]:
    return list(page._create_formsets(request, obj, change=True)[0])


def _without_deleted_rows(sent: QueryDict, formset: Any) -> tuple[QueryDict, list[str]]:
    """A row that has been deleted since is dropped. If the person edited it, it becomes a new row."""
    seen, kind = stale_forms.seen_in(sent), capfirst(formset.model._meta.verbose_name_plural)
    kept, edited, told = [], [], []
    for row in formset.initial_forms:
        names = [name for name in seen if name.startswith(f"{row.prefix}-")]
        about = {"rows": kind, "row": next(filter(None, map(sent.get, names)), "")}
        if row.instance.pk:
            kept.append(row.prefix)
        elif row.add_prefix("DELETE") in sent:
            continue
        elif any(stale_forms.touched(sent, seen, name) for name in names):
            edited.append(row.prefix)
            told.append(_("%(rows)s: “%(row)s” has been deleted. You changed it, so saving adds it again.") % about)
        else:
            told.append(_("%(rows)s: “%(row)s” has been deleted.") % about)
    order = [*kept, *edited, *(row.prefix for row in formset.extra_forms)]
    places = {prefix: formset.add_prefix(place) for place, prefix in enumerate(order)}

    def moved(name: str) -> str:
        """Its name once the rows are numbered anew, or nothing if it goes."""
        if not (found := re.fullmatch(rf"({re.escape(formset.prefix)}-\d+)-(.+)", name)):
            return name
        prefix, field = found.groups()
        return "" if prefix not in places or (prefix in edited and field == "id") else f"{places[prefix]}-{field}"

    data = QueryDict(mutable=True)
    for name in filter(moved, sent):
        data.setlist(moved(name), sent.getlist(name))
    data[SEEN] = json.dumps({moved(name): seen[name] for name in filter(moved, seen)})
    data[f"{formset.prefix}-INITIAL_FORMS"], data[f"{formset.prefix}-TOTAL_FORMS"] = str(len(kept)), str(len(order))
    return data, told
