"""Finds the file that a filing was made from."""

from django.http import FileResponse, Http404

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.queries import find_filing
from reviews.proposals.uploads import download_response


def find_file(reader: User, filing_id: int) -> FiledFile:
    if (file := FiledFile.objects.filter(filing=find_filing(reader, filing_id)).first()) is None:
        raise Http404(f"Filing {filing_id} was not made from a file.")
    return file


def download_file(reader: User, filing_id: int) -> FileResponse:
    reader.require(Ability.READ_ROWS)  # a file can hold far more than the report's lines
    require_unlimited(reader)  # other entities and periods among it
    file = find_file(reader, filing_id)
    return download_response(file.name, file.stored_as)
