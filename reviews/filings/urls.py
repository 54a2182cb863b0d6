from django.urls import path

from reviews.filings.views import drafts, filings, proposals, report_edits, reports, rows, thresholds

_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    path("reports", reports.report_list, name="reports"),
    path("new-report", reports.edit_report, name="new-report"),
    path("new-declaration", proposals.new_declaration, name="new-declaration"),
    path("reports/<slug:slug>", reports.report, name="report"),
    path("reports/<slug:slug>/edit", reports.edit_report, name="edit-report"),
    path("reports/<slug:slug>/edits", report_edits.report_edits, name="report-edits"),
    path("reports/<slug:slug>/define-edit", report_edits.define_edit, name="define-edit"),
    path("reports/<slug:slug>/upload-edits", report_edits.upload_edits, name="upload-edits"),
    path("reports/<slug:slug>/thresholds", thresholds.report_thresholds, name="thresholds"),
    path("reports/<slug:slug>/new-filing", filings.new_filing, name="new-filing"),
    path("filings/<int:filing_id>/discard", filings.discard, name="discard"),
    path("filings/<int:filing_id>/edit", drafts.edit_values, name="edit-values"),
    path("filings/<int:filing_id>/refresh", drafts.refresh, name="refresh"),
    path("filings/<int:filing_id>/revisions", drafts.revision_list, name="revisions"),
    path("filings/<int:filing_id>/revisions/<int:number>", drafts.revision, name="revision"),
    path("filings/<int:filing_id>/replays", filings.filing_replays, name="filing-replays"),
    path(f"{_LINE}/new-adjustment", proposals.new_adjustment, name="new-adjustment"),
    path(f"{_LINE}/rows/<slug:source>/<int:number>", rows.source_row, name="source-row"),
]
