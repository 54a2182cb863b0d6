from django.urls import path
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint, operation
from lineage_app.formats.tables.files import MAX_FILE_MB
from reviews.workbooks.actions import record_workbook
from reviews.workbooks.serializers import NewWorkbookSerializer, WorkbookUploadSerializer


class WorkbooksView(Endpoint):
    @operation(needs=Ability.UPLOAD_WORKBOOKS, body=NewWorkbookSerializer, reply={201: WorkbookUploadSerializer})
    def post(self, request: Request) -> object:
        """Record an XLSX workbook as a run, which read the snapshots that were pasted into its data sheets."""
        asked = self.body(limit_mb=MAX_FILE_MB * 3 // 2)  # Base64 is a third longer
        file = asked.pop("file")
        return record_workbook(file["content"], file_name=file["name"], **asked, actor=signed_in(request))


urlpatterns = [path("workbooks", WorkbooksView.as_view(), name="api-workbooks")]
