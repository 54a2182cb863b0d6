from django.urls import path

from reviews.changes.views import changes, controls, restatements

_LINE = "filings/<int:filing_id>/lines/<str:code>"
_VERSION = "baselines/<int:proposal_id>/versions/<int:candidate_id>/restatement"

urlpatterns = [
    path("jobs/<int:job_id>/new-change", changes.new_change, name="new-change"),
    path("changes/<int:proposal_id>", changes.change, name="change"),
    path("changes/<int:proposal_id>/edit", changes.edit_change, name="edit-change"),
    path(f"changes/<int:proposal_id>/{_LINE}", changes.rows_moved, name="moved-rows"),
    path("changes/<int:proposal_id>/restatement", restatements.restatement, name="restatement"),
    path(
        f"changes/<int:proposal_id>/restatement/{_LINE}",
        changes.rows_moved,
        {"is_restated": True},
        name="restated-rows",
    ),
    path("proposals/<int:proposal_id>/in-doubt", restatements.in_doubt, name="in-doubt"),
    path("new-baseline", controls.new_baseline, name="new-baseline"),
    path("baselines/<int:proposal_id>", controls.baseline, name="baseline"),
    path(_VERSION, restatements.restatement, name="baseline-restatement"),
    path(f"{_VERSION}/{_LINE}", changes.rows_moved, {"is_restated": True}, name="baseline-restated-rows"),
    path("reference-contents/<int:content_id>", controls.reference_content, name="reference-content"),
    path("scope/<slug:noun>/<int:subject_id>/enter", controls.enter_scope, name="enter-scope"),
    path("scope/<slug:noun>/<int:subject_id>/leave", controls.leave_scope, name="leave-scope"),
]
