"""Works out an audit's lists from the journal. The server writes them with this code, and the verifier checks them.

An audit pack has the envelope of every entry, which gives its kind, so its reader can tell that none is left out.
"""

RANGE, WORKBOOK = "audit.json", "audit.xlsx"
# Each line is a leaf of the journal's tree, in order.
ENVELOPES = "journal/envelopes.jsonl"
PAYLOADS = "journal/payloads.jsonl"
NOT_COVERED = (
    "What never reached the journal: a run that sent no event or was outside regulatory scope, an edit made directly "
    "in the database, and anyone's access to the server, its database or its files.",
    "A journal that was rewritten by someone who has the server's key. Only a checkpoint that you kept shows that, "
    "for the entries before it: give it to --checkpoint.",
    "Whether an entry is true. Times come from the server's clock, and that a run had no approval is the server's own "
    "finding. For runs received by Tieout 1.0.0, it was journalled at the upgrade.",
    "What the identity provider knows. A change of groups is journalled at that person's next sign-in, and an account "
    "that lapses for want of one is listed as still holding its roles and tokens.",
    "An entry in which a secret had to be masked. It is known to be there, but its content cannot be checked.",
)
