"""The body is the file itself, and the options are in the address."""

from typing import Any

from django.http import FileResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import CREATED, DOWNLOAD, UPLOAD, Endpoint, operation, validated
from lineage_app.core.web.bodies import whole_body
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.tables.files import MAX_FILE_MB, AmbiguousFile
from reviews.filings.api import DEFINED, reply_to_definition
from reviews.filings.filed_files import actions, queries, serializers
from reviews.filings.filed_files.definitions import DefinitionPreview, preview_definition
from reviews.filings.filed_files.downloads import file_response
from reviews.filings.filed_files.previews import FilingPreview, preview_filing, require_unchanged
from reviews.filings.models import Report


class FilingPreviewView(Endpoint):
    @operation(body=UPLOAD, query=serializers.FileOptionsSerializer, reply=serializers.FilingPreviewSerializer)
    def post(self, request: Request, slug: str) -> object:
        """Read an XBRL, SDF, CSV or XLSX file, and save nothing. A 400 names each option that has to be given."""
        signed_in(request).require(Ability.PREPARE_FILINGS)
        return _filing_preview(request, slug)


class FilingFromFileView(Endpoint):
    @operation(
        body=UPLOAD,
        query=serializers.FileConfirmationSerializer,
        reply=CREATED,
        parameters=[serializers.FileOptionsSerializer],
    )
    def post(self, request: Request, slug: str) -> object:
        """Create a filing from a file, and keep the file."""
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        asked = self.query()
        preview = _filing_preview(request, slug)
        require_unchanged(asked.pop("digest"), preview.digest)
        return actions.create_filing_from_file(preview, **asked, actor=actor)


class DefinitionPreviewView(Endpoint):
    @operation(
        body=UPLOAD, query=serializers.DefinitionOptionsSerializer, reply=serializers.DefinitionPreviewSerializer
    )
    def post(self, request: Request, slug: str) -> object:
        """Read a report's lines from a CSV or XLSX file, compare them with those that it has, and save nothing."""
        signed_in(request).require(Ability.PREPARE_FILINGS)
        return _definition_preview(request, slug)


class DefinitionFromFileView(Endpoint):
    @operation(
        body=UPLOAD,
        query=serializers.ConfirmationSerializer,
        reply=DEFINED,
        parameters=[serializers.DefinitionOptionsSerializer],
    )
    def put(self, request: Request, slug: str) -> Response:
        """Define a report from a file, or replace its lines. Where that is proposed, 202 gives the proposal's id."""
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        asked = self.query()
        preview = _definition_preview(request, slug)
        require_unchanged(asked.pop("digest"), preview.digest)
        return reply_to_definition(slug, actions.define_report_from_file(preview, **asked, actor=actor))


class FiledFileView(Endpoint):
    @operation(reply=serializers.FiledFileSerializer)
    def get(self, request: Request, filing_id: int) -> object:
        """The file that a filing was made from: its hash, and how it was read."""
        return queries.find_file(signed_in(request), filing_id)


class FiledBytesView(Endpoint):
    @operation(reply=DOWNLOAD)
    def get(self, request: Request, filing_id: int) -> FileResponse:
        """The bytes that were filed, for those who can see rows."""
        return file_response(signed_in(request), filing_id)


def _filing_preview(request: Request, slug: str) -> FilingPreview:
    report = get_object_or_404(Report, slug=slug)
    chosen: dict[str, Any] = validated(serializers.FileOptionsSerializer, request.query_params)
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
    path("reports/<str:slug>/filed-files", FilingFromFileView.as_view(), name="api-upload-filing"),
    path("reports/<str:slug>/filed-files/preview", FilingPreviewView.as_view(), name="api-preview-filing"),
    path("reports/<str:slug>/lines-file", DefinitionFromFileView.as_view(), name="api-upload-lines"),
    path("reports/<str:slug>/lines-file/preview", DefinitionPreviewView.as_view(), name="api-preview-lines"),
    path("filings/<int:filing_id>/file", FiledFileView.as_view(), name="api-filed-file"),
    path("filings/<int:filing_id>/file/content", FiledBytesView.as_view(), name="api-filed-bytes"),
]
