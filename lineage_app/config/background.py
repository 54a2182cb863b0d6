"""The entry point of a worker and of the scheduler, as wsgi.py is the web server's."""

import os

import django

from lineage_app.config import garbage_collection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lineage_app.config.settings")
os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would load every view

with garbage_collection.pause_gc():
    django.setup()
    from lineage_app.config.celery import app

__all__ = ["app"]
