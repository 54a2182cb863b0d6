"""The guide from an empty installation to its first attested filing."""

from lineage_app.accounts.models import User
from lineage_app.ingest.models import Intake
from lineage_app.snapshots.models import Snapshot
from reviews.filings.models import ATTESTED, Progress, Report


def first_steps(reader: User) -> dict[str, bool] | None:
    if reader.is_limited or Progress.objects.filter(signed_as=ATTESTED).exists():
        return None
    done = {"events": Intake, "snapshots": Snapshot, "reports": Report}
    return {name: model._default_manager.exists() for name, model in done.items()}
