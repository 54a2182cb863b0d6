from django.urls import path

from reviews.filings.views import declarations, filings, lines, reports

urlpatterns = [
    path("reports", reports.report_list, name="reports"),
    path("new-report", reports.edit_report, name="new-report"),
    path("new-declaration", declarations.new_declaration, name="new-declaration"),
    path("reports/<slug:slug>", reports.report, name="report"),
    path("reports/<slug:slug>/edit", reports.edit_report, name="edit-report"),
    path("reports/<slug:slug>/new-filing", filings.new_filing, name="new-filing"),
    path("filings/<int:filing_id>/discard", filings.discard, name="discard"),
    path("filings/<int:filing_id>/lines/<str:code>/new-adjustment", lines.new_adjustment, name="new-adjustment"),
    path(
        "filings/<int:filing_id>/lines/<str:code>/rows/<slug:source>/<int:number>", lines.source_row, name="source-row"
    ),
]
