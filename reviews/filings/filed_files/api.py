"""The API for filed files and files of lines. The body is the file itself, and the options are in the address."""

from django.http import FileResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, CSV, DOWNLOAD, UPLOAD, EndpointSet, operation, validated
from lineage_app.core.web.bodies import whole_body
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.tables.files import MAX_FILE_MB, AmbiguousFile
from reviews.filings.api import DEFINED, reply_to_definition
from reviews.filings.filed_files import actions, exports, queries, serializers
from reviews.filings.filed_files.definitions import DefinitionPreview, preview_definition
from reviews.filings.filed_files.previews import FilingPreview, preview_filing, require_unchanged
from reviews.filings.models import Report


class FiledFileViewSet(EndpointSet):
    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=UPLOAD,
        query=serializers.FileOptionsSerializer,
        reply=serializers.FilingPreviewSerializer,
    )
    def preview(self, request: Request, slug: str) -> object:
        """Read an XBRL, SDF, CSV or XLSX file, and save nothing. A 400 names each option that has to be given."""
        return _filing_preview(request, slug)

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=UPLOAD,
        query=serializers.FileConfirmationSerializer,
        reply=CREATED,
        parameters=[serializers.FileOptionsSerializer],
    )
    def create(self, request: Request, slug: str) -> object:
        """Create a filing from a file, and keep the file."""
        asked = self.query()
        preview = _filing_preview(request, slug)
        require_unchanged(asked.pop("digest"), preview.digest)
        return actions.create_filing_from_file(preview, **asked, actor=signed_in(request))

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=UPLOAD,
        query=serializers.DefinitionOptionsSerializer,
        reply=serializers.DefinitionPreviewSerializer,
        parameters=[serializers.PreviewPageSerializer],
    )
    def preview_lines(self, request: Request, slug: str) -> object:
        """Read a report's lines from a CSV or XLSX file, compare them with those that it has, and save nothing.

        For a form's list of items, give the `dataset` that has the values, and its `value_column` and `code_column`.
        """
        return _definition_preview(request, slug)

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=UPLOAD,
        query=serializers.ConfirmationSerializer,
        reply=DEFINED,
        parameters=[serializers.DefinitionOptionsSerializer],
    )
    def define(self, request: Request, slug: str) -> Response:
        """Define a report from a file, or replace its lines. Where that is proposed, 202 gives the proposal's id."""
        asked = self.query()
        preview = _definition_preview(request, slug)
        require_unchanged(asked.pop("digest"), preview.digest)
        return reply_to_definition(slug, actions.define_report_from_file(preview, **asked, actor=signed_in(request)))

    @operation(reply=serializers.FiledFileSerializer)
    def retrieve(self, request: Request, filing_id: int) -> object:
        """The file that a filing was made from: its hash, and how it was read."""
        return queries.find_file(signed_in(request), filing_id)

    @operation(needs=Ability.READ_ROWS, reply=DOWNLOAD)
    def download(self, request: Request, filing_id: int) -> FileResponse:
        """The bytes that were filed, for those who can see rows."""
        return queries.download_file(signed_in(request), filing_id)

    @operation(reply=DOWNLOAD)
    def workbook(self, request: Request, filing_id: int) -> HttpResponseBase:
        """The filing as a workbook laid out like the form. It is 409 while lines are pending, and is journalled."""
        return exports.export_workbook(signed_in(request), filing_id)

    @operation(reply=CSV)
    def values(self, request: Request, filing_id: int) -> HttpResponseBase:
        """The filing's codes and values, in the unit filed. It is 409 while lines are pending, and is journalled."""
        return exports.export_values(signed_in(request), filing_id)


def _filing_preview(request: Request, slug: str) -> FilingPreview:
    report = get_object_or_404(Report, slug=slug)
    chosen = validated(serializers.FileOptionsSerializer, request.query_params)
    entity = chosen.pop("entity")
    try:
        return preview_filing(report, _content(request), Options(**chosen), entity=entity)
    except AmbiguousFile as doubt:
        raise ValidationError({option: [question] for option, question in doubt.questions.items()}) from doubt


def _definition_preview(request: Request, slug: str) -> DefinitionPreview:
    chosen = validated(serializers.DefinitionOptionsSerializer, request.query_params)
    return preview_definition(slug, _content(request), **chosen)


def _content(request: Request) -> bytes:
    return whole_body(request._request, limit_mb=MAX_FILE_MB, what="A file")


urlpatterns = [
    FiledFileViewSet.route("reports/<str:slug>/filed-files", "api-upload-filing", post="create"),
    FiledFileViewSet.route("reports/<str:slug>/filed-files/preview", "api-preview-filing", post="preview"),
    FiledFileViewSet.route("reports/<str:slug>/lines-file", "api-upload-lines", put="define"),
    FiledFileViewSet.route("reports/<str:slug>/lines-file/preview", "api-preview-lines", post="preview_lines"),
    FiledFileViewSet.route("filings/<int:filing_id>/file", "api-filed-file", get="retrieve"),
    FiledFileViewSet.route("filings/<int:filing_id>/file/content", "api-filed-bytes", get="download"),
    FiledFileViewSet.route("filings/<int:filing_id>/workbook.xlsx", "api-filing-workbook", get="workbook"),
    FiledFileViewSet.route("filings/<int:filing_id>/values.csv", "api-filing-values", get="values"),
]
