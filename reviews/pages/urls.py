from django.urls import path

from reviews.pages import datasets, events, history, home, jobs, queue, runs, search

urlpatterns = [
    path("", home.home, name="home"),
    path("queue", queue.queue, name="queue"),
    path("history/<slug:noun>/<int:record_id>", history.history, name="history"),
    path("journal/<int:entry_id>", history.entry, name="entry"),
    path("search", search.search, name="search"),
    path("runs", runs.run_list, name="runs"),
    path("runs/<int:run_id>", runs.run, name="run"),
    path("jobs", jobs.job_list, name="jobs"),
    path("jobs/<int:job_id>", jobs.job, name="job"),
    path("datasets", datasets.dataset_list, name="datasets"),
    path("datasets/<int:dataset_id>", datasets.dataset, name="dataset"),
    path("datasets/<int:dataset_id>/tags/<int:tag_id>/remove", datasets.remove_tag, name="remove-tag"),
    path("columns/<int:column_id>", datasets.column, name="column"),
    path("events", events.event_list, name="events"),
    path("events/<int:entry_id>", events.event, name="event"),
    path("events/<int:entry_id>/retry", events.retry, name="retry-event"),
    path("events/<int:entry_id>/payload.json", events.payload, name="event-payload"),
]
