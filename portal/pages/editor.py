"""The SQL editor. The page is a shell: its scripts work through REST."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from agent import llm
from catalog.engines import ENGINES, Engine
from governance.access import access_of
from governance.actors import Actor
from portal.pages.outcomes import page


@page
def editor(request: HttpRequest, actor: Actor) -> HttpResponse:
    access = access_of(actor)
    home = access.default_path[0].name if access.default_path else ""
    names = sorted(access.sources, key=lambda name: (name != home, name))  # a first tab takes the first
    dialects = [(name, _dialect(ENGINES[access.sources[name].engine])) for name in names]
    writes = llm.active_model() or any(policy.source.select_ai_profile for policy in access.policies.values())
    return render(request, "pages/editor.html", {"dialects": dialects, "has_model": bool(writes)})


urlpatterns = [path("sql-editor", editor, name="editor")]


def _dialect(engine: type[Engine]) -> str:
    return json.dumps({"highlighting": engine.highlighting, "firstRows": engine.spelling.limit(100)})
