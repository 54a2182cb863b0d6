"""Settings, URLs, the Celery app and the `tieout` command."""
