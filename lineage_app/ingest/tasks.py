from celery import shared_task

from lineage_app.ingest import building
from lineage_app.ingest.actions import BUILD_GRAPH


@shared_task(name=BUILD_GRAPH)
def build_graph() -> None:
    building.build_graph()
