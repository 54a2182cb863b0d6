from celery import shared_task

from lineage_app.ingest.actions import BUILD_GRAPH
from lineage_app.ingest.tasks import graph_builds


@shared_task(name=BUILD_GRAPH)
def build_graph() -> None:
    graph_builds.build_graph()
