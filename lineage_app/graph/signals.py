from django.dispatch import Signal

# Sent in a transaction, with `dataset_keys`, for datasets whose earlier runs now stand differently: their names have
# changed, they have their first writer, or a successful write of them has been taken back.
datasets_unsettled = Signal()
