"""Lineage that people correct by hand. A correction is a proposal, which is reviewed when it is in scope."""
