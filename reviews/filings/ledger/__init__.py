"""Ties a filed line to a balance in the general ledger."""
