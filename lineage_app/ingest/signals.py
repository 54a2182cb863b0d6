from django.dispatch import Signal

# Sent with `intakes`, in the transaction that puts their events in the graph.
events_built = Signal()
