"""Lets a handler do other pieces of its kind of work along with its own, where many are cheaper by set."""

from collections.abc import Collection

from lineage_app.core.work.models import Lease, Work

AT_ONCE = 5000


class Siblings:
    """Some waiting work that nobody has begun. Make it before reading anything that the work depends on."""

    def __init__(self, kind: str) -> None:
        self._work = Work.objects.filter(kind=kind, stopped_at=None)
        requests = dict(self._work.values_list("key", "request_id")[:AT_ONCE])
        begun = set(Lease.objects.filter(name__startswith=f"{kind}:").values_list("name", flat=True))
        self._requests = {key: request for key, request in requests.items() if f"{kind}:{key}" not in begun}
        self.keys = self._requests.keys()

    def finish(self, keys: Collection[str]) -> set[str]:
        """Removes those that have not been requested again, and returns them. Save theirs in the same transaction."""
        now = self._work.filter(key__among=keys).select_for_update(skip_locked=True).values_list("key", "request_id")
        unchanged = {key for key, request in now if self._requests[key] == request}
        self._work.filter(key__among=unchanged).delete()
        return unchanged
