"""Against the recursive definitions of RFC 6962, section 2.1, written out as they stand there."""

from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout_client.proofs import merkle, notes


def split(size):
    half = 1
    while half * 2 < size:
        half *= 2
    return half


def head(leaves):
    if len(leaves) < 2:
        return sha256(b"".join(b"\x00" + leaf for leaf in leaves)).digest()
    k = split(len(leaves))
    return sha256(b"\x01" + head(leaves[:k]) + head(leaves[k:])).digest()


def path(m, leaves):
    if len(leaves) == 1:
        return []
    k = split(len(leaves))
    return [*path(m, leaves[:k]), head(leaves[k:])] if m < k else [*path(m - k, leaves[k:]), head(leaves[:k])]


def subproof(m, leaves, is_original=True):
    if m == len(leaves):
        return [] if is_original else [head(leaves)]
    k = split(len(leaves))
    if m <= k:
        return [*subproof(m, leaves[:k], is_original), head(leaves[k:])]
    return [*subproof(m - k, leaves[k:], False), head(leaves[:k])]


def spoiled(proof):
    yield [*proof, bytes(32)]
    for at in range(len(proof)):
        yield proof[:at] + proof[at + 1 :]
        yield [*proof[:at], bytes(32), *proof[at + 1 :]]


@st.composite
def leaves_and_index(draw):
    size = draw(st.integers(1, 140))
    return [b"%d" % number for number in range(size)], draw(st.integers(0, size - 1))


def test_a_growing_tree_has_the_defined_head_at_every_size():
    frontier, leaves = merkle.Frontier(), []
    for number in range(70):
        assert frontier.root == head(leaves)
        leaves.append(b"%d" % number)
        frontier.append(merkle.leaf_hash(leaves[-1]))


@given(leaves_and_index())
def test_an_inclusion_proof_is_the_defined_one_and_proves_nothing_else(drawn):
    leaves, index = drawn
    size, root, leaf = len(leaves), head(leaves), merkle.leaf_hash(leaves[index])
    proof = merkle.inclusion_proof(index, size, lambda start, end: head(leaves[start:end]))
    assert proof == path(index, leaves)
    assert [at for at in range(-1, size + 1) if merkle.is_included(leaf, at, size, proof, root)] == [index]
    assert not merkle.is_included(merkle.leaf_hash(b"other"), index, size, proof, root)
    assert not any(merkle.is_included(leaf, index, size, each, root) for each in spoiled(proof))


@given(leaves_and_index())
def test_a_consistency_proof_is_the_defined_one_and_proves_nothing_else(drawn):
    leaves, index = drawn
    old_size, size, old, root = index + 1, len(leaves), head(leaves[: index + 1]), head(leaves)
    proof = merkle.consistency_proof(old_size, size, lambda start, end: head(leaves[start:end]))
    assert proof == subproof(old_size, leaves)
    assert merkle.is_consistent(old_size, old, size, root, proof)
    assert not merkle.is_consistent(old_size, head([*leaves[:index], b"other"]), size, root, proof)
    assert not merkle.is_consistent(old_size, old, size, bytes(32), proof)
    assert not any(merkle.is_consistent(old_size, old, size, root, each) for each in spoiled(proof))


def test_a_key_of_another_implementation_has_the_same_id_here():
    written = "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW"  # the example of Go's sumdb/note
    assert str(notes.PublicKey.read(written)) == written
    with pytest.raises(notes.BadNote):
        notes.PublicKey.read(written.replace("c74f", "c74e"))


def test_a_note_opens_under_its_key_with_a_witness_beside_it_and_not_once_changed():
    key, witness = notes.PrivateKey("journal", bytes(32)), notes.PrivateKey("witness", b"w" * 32)
    checkpoint = notes.Checkpoint("journal", 5, bytes(32))
    note = key.sign(checkpoint.text)
    cosigned = witness.sign(checkpoint.text) + note.splitlines(keepends=True)[-1]
    assert notes.open_checkpoint(cosigned, [key.public]) == (checkpoint, key.public)
    for text, known, message in [
        (note.replace("\n5\n", "\n6\n"), key, "has been changed"),
        (note, witness, "was not signed with this key"),
        (cosigned, witness, "is not a checkpoint of this journal"),
        (note[:-1], key, "is not a signed note"),
    ]:
        with pytest.raises(notes.BadNote, match=message):
            notes.open_checkpoint(text, [known.public])
