"""Opens a pipeline's item records as a relation. Each file is converted once."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from tieout_engine.backends import values
from tieout_engine.digests import digest_of
from tieout_engine.formats.items import Record, records_in
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace

# Part of the converted file's name. Raise it when records would come out differently.
CONVERSION = 2
_TYPES = {str: "VARCHAR", int: "BIGINT", bool: "BOOLEAN", list[str]: "VARCHAR[]"}


def as_parquet_files(files: Sequence[str], space: Workspace) -> list[Path]:
    """Returns a Parquet copy of each file of records. Raises Unproven if one is no longer what was received."""
    if not all(map(space.store.is_intact, files)):
        raise Unproven("A stored file of item records is missing or no longer has its hash. Send it again.")
    return [_as_parquet(name, space) for name in files]


def relation(paths: Sequence[Path], pipeline_id: str) -> str:
    """Returns a SQL relation of one pipeline's records, in order by `_row`. One that was sent twice counts once."""
    files = f"read_parquet([{', '.join(map(values.literal, paths))}], hive_partitioning = false)"
    own = f"FROM {files} WHERE pipeline_id = {values.literal(pipeline_id)}"
    return f"(SELECT * EXCLUDE (pipeline_id, line), min(line) AS _row {own} GROUP BY ALL)"


def _as_parquet(name: str, space: Workspace) -> Path:
    path = space.store.copy_path(name, digest_of("items", CONVERSION))
    if not path.exists():
        plain, encoder = space.new_file(".jsonl"), msgspec.json.Encoder()
        with space.store.path_of(name).open("rb") as received, plain.open("wb") as file:
            for line, record in records_in(received):
                if isinstance(record, Record):
                    file.write(encoder.encode(msgspec.structs.asdict(record) | {"line": line}) + b"\n")
        columns = {field.name: _TYPES[field.type] for field in msgspec.structs.fields(Record)} | {"line": "BIGINT"}
        space.open(folders=[space.shared])
        options = f"columns = {columns}, format = 'newline_delimited', maximum_object_size = 67108864"
        space.store.publish(space.file(f"FROM read_json({values.literal(plain)}, {options})"), path)
        plain.unlink()
    return path
