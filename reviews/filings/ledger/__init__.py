"""Ties a filing's lines to the general ledger: to a trial balance through a mapping, or to a typed balance."""
