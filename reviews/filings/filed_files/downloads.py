from django.http import FileResponse

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.snapshots import store
from reviews.filings.filed_files.queries import find_file


def file_response(reader: User, filing_id: int) -> FileResponse:
    reader.require(Ability.READ_ROWS)  # a file can hold far more than the report's lines
    require_unlimited(reader)  # other entities and periods among it
    file = find_file(reader, filing_id)
    if not store.is_intact(file.stored_as):
        raise WrongState("The file is missing from the store, or no longer has its hash. Restore it from a backup.")
    content = store.path_of(file.stored_as).open("rb")
    # Never shown in the browser, where someone's XML could run as Tieout's.
    return FileResponse(content, as_attachment=True, filename=file.name, content_type="application/octet-stream")
