from django.dispatch import Signal

# Sent in a transaction, with `run_ids`, for runs that have entered scope, or that are in it and have new evidence.
runs_need_review = Signal()
