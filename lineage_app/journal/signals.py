from django.dispatch import Signal

# Sent in the transaction that stores the evidence, with `subjects`: the keys of datasets, or the names of snapshots.
# It is how apps higher up learn that what they worked out may be out of date.
evidence_arrived = Signal()
