"""Makes the journal tamper-evident: numbers its entries into a Merkle tree, and signs the tree's head."""
