"""Import and export for a curated list. Its admin class takes `SheetAdmin` as a first base, and names a `sheet`."""

from dataclasses import astuple
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core import signing
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminSelectWidget

from catalog.errors import Invalid
from governance.metrics import retries
from portal.admin.base import actor, admin_url, badge
from portal.admin.curated import CuratedAdmin
from portal.http.uploads import ENCODINGS
from portal.transfer.sheets.exporting import export_sheet
from portal.transfer.sheets.importing import CHANGED, NEW, UNCHANGED, WRONG, Report, import_rows
from portal.transfer.sheets.layouts import Sheet
from portal.transfer.sheets.parser import MAX_MEGABYTES, Row, read_file

VERDICTS = {
    WRONG: (_("With errors"), "danger"),
    NEW: (_("New"), "success"),
    CHANGED: (_("Changed"), "info"),
    UNCHANGED: (_("Unchanged"), ""),
}
LISTED_ROWS = 1000
PREVIEW_SECONDS = 60 * 60


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("CSV or XLSX file"), widget=UnfoldAdminFileFieldWidget({"accept": ".csv,.tsv,.txt,.xlsx"})
    )
    encoding = forms.ChoiceField(
        label=_("Encoding"),
        choices=ENCODINGS.items(),
        widget=UnfoldAdminSelectWidget,
        help_text=_("For CSV only. Korean Excel saves CP949, unless you choose “CSV UTF-8”."),
    )


class SheetAdmin(CuratedAdmin):
    sheet: Sheet
    list_before_template = "admin/steward/sheet_links.html"

    def get_urls(self) -> list[URLPattern]:
        def route(address: str, view: Any, name: str, **arguments: str) -> URLPattern:
            view = self._reporting(self.admin_site.admin_view(view))
            return path(address, view, arguments, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

        return [
            route("import/", self.import_view, "import"),
            route("export.csv", self.export_view, "csv", extension="csv"),
            route("export.xlsx", self.export_view, "xlsx", extension="xlsx"),
            *super().get_urls(),
        ]

    def export_view(self, request: HttpRequest, extension: str) -> HttpResponse:
        """All that the list's search and filters leave, whatever its page."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            chosen = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise Invalid(str(_("A filter is not valid. Set the filters again."))) from None
        return export_sheet(actor(request), self.sheet, chosen, extension)

    def import_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        if "previewed" in request.POST:
            return self._confirm(request)
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        if form.is_valid():
            upload = form.cleaned_data["file"]
            try:
                data = upload.read((MAX_MEGABYTES << 20) + 1)
                contents = read_file(self.sheet, data, form.cleaned_data["encoding"])
                report = retries.without_long_locks(
                    import_rows, actor(request), self.sheet, contents.rows, file=upload.name
                )
                return self._preview(request, form, report, upload.name, ignored=contents.ignored)
            except Invalid as error:
                form.add_error("encoding" if error.code == "wrong_encoding" else "file", error.message)
        return self._import_page(request, form)

    def _confirm(self, request: HttpRequest) -> HttpResponse:
        try:
            file, digest, rows = signing.loads(
                request.POST["previewed"], salt=self._salt(request), max_age=PREVIEW_SECONDS
            )
        except signing.BadSignature:
            messages.error(request, _("The preview has expired, and nothing was imported. Upload the file again."))
            return redirect(request.path)
        report = retries.without_long_locks(
            import_rows, actor(request), self.sheet, [Row(*row) for row in rows], file=file, agreed=digest
        )
        if not report.saved:
            messages.warning(request, _("Some of these were edited since the preview. Look at it again."))
            return self._preview(request, UploadForm(), report, file)
        messages.success(request, _("Imported: %(new)d new, %(changed)d changed.") % report.counts)
        return redirect(admin_url(self.model))

    def _preview(self, request: HttpRequest, form: UploadForm, report: Report, file: str, **more: Any) -> HttpResponse:
        counts, previewed = report.counts, ""
        if report.pending and not counts[WRONG]:
            # The page itself carries the rows, so the server keeps no upload and any process can confirm it.
            rows = [astuple(outcome.row) for outcome in report.pending]
            previewed = signing.dumps([file, report.digest, rows], salt=self._salt(request), compress=True)
            if len(previewed) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE * 0.9:
                raise Invalid(str(_("The changed rows hold too much text for one import. Split the file.")))
        badges = {verdict: badge(*look) for verdict, look in VERDICTS.items()}
        ordered = sorted(report.outcomes, key=lambda outcome: (outcome.verdict != WRONG, outcome.verdict == UNCHANGED))
        return self._import_page(
            request,
            form,
            file=file,
            previewed=previewed,
            wrong=counts[WRONG],
            totals=[(label, counts[verdict]) for verdict, (label, _tone) in VERDICTS.items()],
            rows=[(outcome, badges[outcome.verdict]) for outcome in ordered[:LISTED_ROWS]],
            unlisted=len(ordered[LISTED_ROWS:]),
            **more,
        )

    def _import_page(self, request: HttpRequest, form: UploadForm, **context: Any) -> HttpResponse:
        title = _("Import %(things)s") % {"things": self.opts.verbose_name_plural}
        return self.page(request, "import", title=title, opts=self.opts, sheet=self.sheet, form=form, **context)

    def _salt(self, request: HttpRequest) -> str:
        return f"steward.import.{self.sheet.name}.{request.user.pk}"
