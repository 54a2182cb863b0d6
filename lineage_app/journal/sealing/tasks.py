"""The Celery task that seals the journal."""

from celery import shared_task

from lineage_app.journal.actions import SEAL
from lineage_app.journal.sealing import actions


@shared_task(name=SEAL)
def seal_pending() -> None:
    actions.seal_pending()
