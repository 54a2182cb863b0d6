from collections.abc import Iterable

from lineage_app.work.models import Work


def is_queued(kind: str, keys: Iterable[object]) -> bool:
    """For any of these keys. Work that is under way counts, since its row goes only when it is done."""
    return Work.objects.filter(kind=kind, key__in=list(map(str, keys))).exists()
