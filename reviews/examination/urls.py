from django.urls import path

from reviews.examination.views import lines, versions

_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    path("filings/<int:filing_id>/versions", versions.versions, name="filing-versions"),
    path(f"{_LINE}/lists/<slug:list_name>", lines.row_list, name="row-list"),
    path(f"{_LINE}/lists/<slug:list_name>/<slug:source>/<int:number>", lines.listed_row, name="listed-row"),
    path(f"{_LINE}/movement", lines.movement, name="movement"),
    path(f"{_LINE}/samples", lines.samples, name="samples"),
    path("transactions", lines.transaction, name="transaction"),
]
