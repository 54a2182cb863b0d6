"""Names what an upload records, and finds earlier uploads. An upload is an ordinary run, so it has no model."""

import re
from typing import NamedTuple

from django.urls import reverse

from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput
from lineage_app.graph.writers import last_writes
from tieout_engine.names import Name
from tieout_engine.workbooks.shapes import SHEET_PARAMETER

# Of every uploaded workbook's job and dataset. A preparer chooses only the name, which they share.
NAMESPACE = "workbooks"
# The kind of journal entry. Its id is the upload's, and ends that of the run.
UPLOADED = "workbook_uploaded"
RUN_PREFIX = "workbook-upload-"


class Paste(NamedTuple):
    """Says which snapshot a sheet's rows were pasted from."""

    sheet: str
    dataset: Dataset
    snapshot: str


class Upload(NamedTuple):
    id: int
    name: Name

    @property
    def run_id(self) -> str:
        return f"{RUN_PREFIX}{self.id}"

    def get_absolute_url(self) -> str:
        return reverse("workbook-upload", args=[self.id])

    def __str__(self) -> str:
        return self.name.name


def upload_behind(run: Run) -> Upload | None:
    """Returns the upload that recorded a run, or None for a pipeline's."""
    numbered = re.fullmatch(rf"{RUN_PREFIX}([0-9]{{1,18}})", run.run_id)
    return Upload(int(numbered[1]), run.job.full_name) if numbered and run.job.namespace == NAMESPACE else None


def address_of(run: Run) -> str | None:
    return upload.get_absolute_url() if (upload := upload_behind(run)) else None


def latest_uploads() -> list[RunOutput]:
    """Returns what the last upload of each workbook wrote, by name."""
    writes = set(last_writes(Dataset.objects.filter(namespace=NAMESPACE)).values())
    return sorted((each for each in writes if upload_behind(each.run)), key=lambda each: each.run.job.name)


def pasted_into(run: Run) -> dict[str, RunInput]:
    """Returns the input that each of an upload's data sheets holds."""
    inputs = {each.dataset.name: each for each in run.inputs.select_related("dataset")}
    stated = ((key, name) for key, name in run.parameters.items() if key.startswith(SHEET_PARAMETER))
    return {key.removeprefix(SHEET_PARAMETER): inputs[name] for key, name in stated if name in inputs}


def outputs_of(write: RunOutput) -> list[str]:
    """Returns an upload's outputs: its defined names, and the addresses of the other cells that were picked."""
    return [each.name for each in write.description.fields] if write.description else []
