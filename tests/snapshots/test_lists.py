import hashlib

from lineage_app.snapshots import store
from lineage_app.snapshots.actions import store_list
from lineage_app.snapshots.models import Snapshot
from lineage_app.snapshots.parts import awaited_by, files_under
from lineage_app.snapshots.queries import snapshot_status
from tieout_engine.formats.part_lists import Part, PartList

ROWS = [b"id\n1\n", b"id\n2\n"]


def name_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def listing(*contents):
    return PartList(tuple(Part(name_of(each)) for each in contents)).encoded()


def put(people, content, **expected):
    return people.engineer.api("PUT", f"/snapshots/{name_of(content)}", content, **expected).json()


def test_a_list_is_stored_once_its_parts_are_and_says_which_it_lacks(people):
    inner = listing(ROWS[1])
    name = name_of(root := listing(ROWS[0], inner))
    put(people, ROWS[0])
    assert put(people, root)["missing"] == [name_of(inner)]
    assert put(people, inner)["missing"] == awaited_by(name) == [name_of(ROWS[1])]
    assert not snapshot_status(name).is_stored
    people.engineer.api("GET", f"/snapshots/{name}", expect=404)

    put(people, ROWS[1])
    assert snapshot_status(name).is_stored
    assert people.engineer.api("GET", f"/snapshots/{name}").json() == {"snapshot": name}

    stamp = store.stamp_of(name)
    store.path_of(name_of(ROWS[1])).unlink()
    assert store.stamp_of(name) != stamp
    assert (put(people, root)["missing"], put(people, inner)["missing"]) == ([name_of(inner)], [name_of(ROWS[1])])


def test_a_list_that_is_not_valid_is_not_kept(people):
    assert "cut short" in put(people, content := listing(*ROWS)[:-1], expect=400)["detail"]
    assert not store.holds(name_of(content))


def test_tieout_stores_a_list_of_its_own_once(db, django_assert_num_queries):
    added = dict(store.add([f"id\n{n}\n".encode()]) for n in range(40))
    name = store_list(map(Part, added), added=added)
    assert snapshot_status(name).is_stored
    assert files_under([name]) == set(Snapshot.objects.stored().values_list("name", flat=True)) > {name, *added}
    with django_assert_num_queries(1):
        assert store_list(map(Part, added)) == name
