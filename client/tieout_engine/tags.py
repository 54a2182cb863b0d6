"""Lists the tags that mean something to Tieout."""

from msgspec import Struct

from tieout_engine.choices import Choices

# Its value is the encoding of the dataset's CSV snapshots.
CSV_ENCODING = "csv_encoding"
# On a job. Its SQL did not run, and says what its code is meant to do.
STATED_RULE = "stated_rule"


class TagKey(Choices):
    SYSTEM_OF_RECORD = "system_of_record", "System of record: traces end here"
    EXPORT_OF = "export_of", "Export that stands in for another dataset"
    REFERENCE = "reference", "Mapping table: new content needs review"
    SCOPE = "regulatory_scope", "In regulatory scope"
    ROW_KEY = "row_key", "Column that identifies a row"
    APPEND_ONLY = "append_only", "Topic or table that only grows: its rows are linked by key"
    AMOUNT = "amount", "Column that holds money"
    OCCURRED_AT = "occurred_at", "Column with the time of the transaction"
    PII = "pii", "Column with personal data"


class HeldTag(Struct, frozen=True):
    key: str
    field: str
    value: str
    declared_by: str
