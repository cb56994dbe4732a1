"""The list of boards, and a board. A board's page is a shell: its scripts work through REST."""

from django.db.models import ExpressionWrapper, Q
from django.db.models.fields import BooleanField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from governance.access import access_of
from governance.actors import Actor
from governance.workbench.boards import services, tiles
from portal.http.context import requested_page
from portal.pages.outcomes import page

LISTED = 50


@page
def boards(request: HttpRequest, actor: Actor) -> HttpResponse:
    unofficial = ExpressionWrapper(Q(official_by=None), BooleanField())
    listed = requested_page(request, services.visible(actor).order_by(unofficial, "-updated_at", "-pk"), LISTED)
    access = access_of(actor)
    named = [(each, tiles.name_of(actor, each, access)) for each in listed]
    return render(request, "pages/boards.html", {"page": listed, "boards": named})


@page
def board(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    found = services.get(actor, pk)
    context = {"board": found, "name": tiles.name_of(actor, found), "mine": found.owner_id == actor.user.pk}
    return render(request, "pages/board.html", context)


urlpatterns = [path("boards", boards, name="boards"), path("boards/<int:pk>", board, name="board")]
