import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lineage_app.config.settings")

app = Celery("tieout")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()  # so that every thread publishes through this app
