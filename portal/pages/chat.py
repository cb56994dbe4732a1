from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_sameorigin

from agent.models import Thread


@login_required
@never_cache
def chat(request: HttpRequest, template: str = "pages/chat.html") -> HttpResponse:
    """The page is a shell: its scripts read the conversation through REST and the websocket."""
    if thread_id := request.GET.get("thread"):
        try:
            get_object_or_404(Thread, pk=thread_id, user=request.user)
        except ValidationError as error:
            raise Http404 from error
    return render(request, template, {"max_chars": settings.STEWARD_MAX_MESSAGE_CHARS})


@login_required
@never_cache
@xframe_options_sameorigin
def panel(request: HttpRequest) -> HttpResponse:
    """What the side panel shows. It is a frame, which keeps its styles and the admin site's apart."""
    return render(request, "pages/panel.html", {"max_chars": settings.STEWARD_MAX_MESSAGE_CHARS})
