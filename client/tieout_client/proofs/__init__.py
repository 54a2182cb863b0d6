"""Provides the journal's proofs: an RFC 6962 Merkle tree, and checkpoints as C2SP signed notes."""
