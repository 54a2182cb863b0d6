"""The addresses of these pages. Those that only read the graph use the read replica."""

from django.urls import path

from lineage_app.core.database.replica import on_replica
from reviews.pages import (
    board,
    columns,
    datasets,
    events,
    filings,
    findings,
    history,
    home,
    jobs,
    lines,
    runs,
    schedules,
    search,
    trends,
)
from reviews.pages.lineage.views import lineage

urlpatterns = [
    path("", home.home, name="home"),
    path("filings/<int:filing_id>", filings.filing, name="filing"),
    path("filings/<int:filing_id>/schedules/<path:schedule>", schedules.schedule, name="schedule"),
    path("filings/<int:filing_id>/lines", schedules.filing_lines, name="filing-lines"),
    path("filings/<int:filing_id>/lines/<str:code>", lines.line, name="line"),
    path("filings/<int:filing_id>/trend", trends.trend, name="trend"),
    path("findings", findings.finding_list, name="findings"),
    path("findings/<int:finding_id>", findings.finding, name="finding"),
    path("findings/<int:finding_id>/assign", findings.assign, name="assign-finding"),
    path("findings/<int:finding_id>/comment", findings.comment, name="comment-on-finding"),
    path("board", board.board, name="board"),
    path("queue", home.queue_page, name="queue"),
    path("history/<slug:noun>/<int:record_id>", history.history, name="history"),
    path("journal/<int:entry_id>", history.entry, name="entry"),
    path("search", on_replica(search.search), name="search"),
    path("lineage", on_replica(lineage), name="lineage"),
    path("runs", on_replica(runs.run_list), name="runs"),
    path("runs/<int:run_id>", on_replica(runs.run), name="run"),
    path("jobs", on_replica(jobs.job_list), name="jobs"),
    path("jobs/<int:job_id>", on_replica(jobs.job), name="job"),
    path("datasets", on_replica(datasets.dataset_list), name="datasets"),
    path("datasets/<int:dataset_id>", on_replica(datasets.dataset), name="dataset"),
    path("columns/<int:column_id>", on_replica(columns.column), name="column"),
    path("events", on_replica(events.event_list), name="events"),
    path("events/<int:entry_id>", events.event, name="event"),
    path("events/<int:entry_id>/retry", events.retry, name="retry-event"),
    path("events/<int:entry_id>/dismiss", events.dismiss, name="dismiss-event"),
    path("events/<int:entry_id>/payload.json", events.payload, name="event-payload"),
]
