"""Background work. Pending work is rows; Celery only wakes the workers."""
