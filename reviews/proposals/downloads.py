from django.http import FileResponse
from django.shortcuts import get_object_or_404

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.snapshots import store
from reviews.proposals.queries import find_proposal


def attachment_response(reader: User, proposal_id: int, attachment_id: int) -> FileResponse:
    attachment = get_object_or_404(find_proposal(reader, proposal_id).attachments, pk=attachment_id)
    if attachment.added_by_id != reader.pk:
        reader.require(Ability.READ_ROWS)
    if not store.is_intact(attachment.stored_as):
        raise WrongState("The file is missing from the store, or no longer has its hash. Restore it from a backup.")
    # Never shown in the browser, where someone's HTML would run as Tieout's.
    file = store.path_of(attachment.stored_as).open("rb")
    return FileResponse(file, as_attachment=True, filename=attachment.name, content_type="application/octet-stream")
