from django.http import Http404

from lineage_app.accounts.models import User
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.queries import find_filing


def find_file(reader: User, filing_id: int) -> FiledFile:
    if (file := FiledFile.objects.filter(filing=find_filing(reader, filing_id)).first()) is None:
        raise Http404(f"Filing {filing_id} was not made from a file.")
    return file
