from celery import shared_task

from lineage_app.ingest import building


@shared_task(name="ingest.build_graph")
def build_graph() -> None:
    building.build_graph()
