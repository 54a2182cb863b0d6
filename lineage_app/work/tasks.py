from celery import shared_task

from lineage_app.work import actions


@shared_task(name="work.do_pending")
def do_pending() -> None:
    actions.do_pending()
