"""The language models that answer what is not certified."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from agent.llm import active_model, check_model, judge_model
from agent.llm.endpoints import key_to_keep
from agent.models import ChatModel
from portal.admin.base import Operation, actor, admin_url, badge
from portal.admin.curated import CuratedAdmin, CuratedForm
from portal.http.fields import SecretInput

CLOUD_KEYS = _("For Vertex AI, the key can be a service account's JSON. For Bedrock, it can be ACCESS_KEY_ID:SECRET.")


class ChatModelForm(CuratedForm):
    api_key = forms.CharField(
        label=_("API key"),
        required=False,
        widget=SecretInput(type="password", autocomplete="new-password"),
        help_text=_("Stored encrypted and never shown again. If you change the provider or base URL, enter it anew."),
    )
    dropped_key = False

    def clean(self) -> dict[str, Any]:
        cleaned = super().clean()
        if not cleaned.get("api_key"):
            cleaned["api_key"] = key_to_keep(self.instance, cleaned)
            self.dropped_key = cleaned["api_key"] != self.instance.api_key
        return cleaned


@admin.register(ChatModel)
class ChatModelAdmin(CuratedAdmin):
    intro = _("A model writes SQL for the questions that metrics do not cover. It reads only what the asker may see.")
    list_before_template = "admin/steward/active_model.html"
    form = ChatModelForm
    operations = [Operation("test", _("Test"), "cable")]
    fieldsets = [
        (None, {"fields": ["provider", "name", "base_url", "api_key", "enabled", "judges"], "description": CLOUD_KEYS}),
        (_("Limits and order"), {"fields": ["ceiling", "context_tokens", "priority"]}),
    ]
    list_display = ["name", "provider", "base_url", "ceiling", "priority", "state"]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        page.active_model = active_model()
        in_use = (page.active_model, judge_model())
        for model in page.result_list:
            model.in_use = model in in_use
        return page

    @admin.display(description=_("state"))
    def state(self, model: Any) -> str:
        if model.in_use:
            return badge(_("Judge") if model.judges else _("In use"), "success")
        return badge(_("Enabled"), "info") if model.enabled else badge(_("Off"))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if form.dropped_key:
            messages.warning(request, _("The address changed, so the old key was removed. Enter one if it is needed."))

    def response_add(self, request: HttpRequest, obj: ChatModel, post_url_continue: str | None = None) -> HttpResponse:
        if "_save" not in request.POST:
            return super().response_add(request, obj, post_url_continue)
        messages.success(request, _("Saved %(model)s. Press Test to see that it answers.") % {"model": obj})
        return redirect(admin_url(ChatModel, "change", obj.pk))

    def test(self, request: HttpRequest, model: ChatModel) -> None:
        messages.success(request, check_model(actor(request), model))
