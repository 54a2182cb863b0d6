"""Reads the events at a path: a file of them or of run logs, a zip or a folder of those, or dbt's artifacts."""

import json
import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from sqlglot import exp

from lineage_app.core.batches import batches
from lineage_app.formats import dbt
from lineage_app.formats.events import Script
from lineage_app.formats.run_log_sheets.rows import Namespaces
from lineage_app.formats.run_log_sheets.runs import HEADER_BYTES, has_headings, run_logs_in
from lineage_app.formats.tables.files import MAX_FILE_MB, is_zip
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset
from lineage_app.graph.tags import metadata_of
from tieout_client.dbt.artifacts import FROZEN, MANIFEST, RESULTS
from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.errors import BadInput, Refused
from tieout_engine.formats import json_text
from tieout_engine.formats.event_files import Found, events_in
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Field, Name
from tieout_engine.sizes import MB
from tieout_engine.sql.parser import Declined, parse
from tieout_engine.text import storable

MAX_ARTIFACT_MB = 256
_ARTIFACTS = (MANIFEST, RESULTS, "catalog.json", FROZEN)
# zipfile raises RuntimeError for a password, and for a compression that it lacks.
_READ_ERRORS = (Refused, EOFError, OSError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError)


class Item(NamedTuple):
    origin: str
    found: Found
    # How far through the whole it is, from 0 to 1.
    fraction: float


class _File(NamedTuple):
    open: Callable[[], IO[bytes]]
    size: int


def items_at(path: Path, name: str, defaults: Namespaces, encoding: str) -> Iterator[Item]:
    """Yields the events at a path, in the same order each time. `name` stands for the path in what is shown."""
    if path.is_dir():
        files = {f"{name.rstrip('/')}/{file.relative_to(path)}": _on_disk(file) for file in _files_under(path)}
        yield from _in_files(files, defaults, encoding)
    elif _is_archive(path):
        with zipfile.ZipFile(path) as archive:
            members = sorted((each for each in archive.infolist() if not each.is_dir()), key=lambda each: each.filename)
            files = {
                f"{name}/{each.filename}": _File(partial(archive.open, each), each.file_size)
                for each in members
                if not any(part.startswith((".", "__MACOSX")) for part in each.filename.split("/"))
            }
            yield from _in_files(files, defaults, encoding)
    else:
        yield from _in_files({name: _on_disk(path)}, defaults, encoding)


def _on_disk(path: Path) -> _File:
    return _File(lambda: path.open("rb"), path.stat().st_size)


def _files_under(folder: Path) -> Iterator[Path]:
    """Yields the visible files under a folder. It follows no link, so a registered folder leads nowhere else."""
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(root, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _is_archive(path: Path) -> bool:
    """Returns whether the file is a zip other than a workbook."""
    return is_zip(_start_of(_on_disk(path), 4)) and not _is_workbook(_on_disk(path))


def _is_workbook(file: _File) -> bool:
    with file.open() as opened, zipfile.ZipFile(opened) as archive:
        return not {"xl/workbook.xml", "xl/workbook.bin", "mimetype"}.isdisjoint(archive.namelist())


def _start_of(file: _File, size: int) -> bytes:
    with file.open() as opened:
        return opened.read(size)


def _is_sheet(file: _File, name: str, *, is_alone: bool) -> bool:
    """Returns whether to read a file as a sheet. Among other files, a CSV without the headings may be a snapshot."""
    start = _start_of(file, HEADER_BYTES)
    if is_zip(start):
        return _is_workbook(file)
    is_named_so = name.lower().endswith((".csv", ".tsv") * is_alone + (".xls", ".xlsx")) and "/~$" not in name
    return is_named_so or has_headings(start)


def _in_files(files: Mapping[str, _File], defaults: Namespaces, encoding: str) -> Iterator[Item]:
    """Yields the events in these files. Of a dbt target folder, only the artifacts are read."""
    targets = [name.removesuffix(MANIFEST) for name in files if PurePosixPath(name).name == MANIFEST]
    wanted = [name for name in files if name.removesuffix(MANIFEST) in targets or not name.startswith(tuple(targets))]
    done, total = 0, sum(files[name].size for name in wanted) or 1
    for name in wanted:
        shown = storable(name)
        try:
            if (target := name.removesuffix(MANIFEST)) in targets:
                events = _from_dbt([files.get(target + each) for each in _ARTIFACTS], *defaults)
                yield from (Item(shown, Found(0, json.dumps(each).encode()), done / total) for each in events)
            elif PurePosixPath(name).name in _ARTIFACTS:
                raise BadInput(f"It needs the {MANIFEST} of the same build. Give the folder, or a zip of it.")
            elif _is_sheet(files[name], name, is_alone=len(files) == 1):
                content = _start_of(files[name], MAX_FILE_MB * MB + 1)
                for sheet, found in run_logs_in(content, defaults, encoding, may_have_none=len(files) > 1):
                    yield Item(f"{shown}, sheet {storable(sheet)}" if sheet else shown, found, done / total)
            else:
                with files[name].open() as file:
                    for each in events_in(file, name, encoding):
                        yield Item(shown, each, (done + (0 if file.closed else file.tell())) / total)
        except _READ_ERRORS as problem:
            reason = problem.message if isinstance(problem, Refused) and problem.field in ("file", "encoding") else None
            reason = reason or getattr(problem, "strerror", None) or str(problem)
            yield Item(shown, Found(0, problem=reason), done / total)
        done += files[name].size


def _from_dbt(files: Sequence[_File | None], job_namespace: str, namespace: str) -> list[dbt.Document]:
    manifest, results, catalog, frozen = (_artifact(name, file) for name, file in zip(_ARTIFACTS, files, strict=True))
    namespace, job_namespace = namespace or frozen["namespace"].text(), job_namespace or frozen["job_namespace"].text()
    artifacts = dbt.Artifacts(manifest, results, catalog, frozen, namespace, job_namespace or "dbt", cache(_columns))
    if not namespace:
        adapter, project = (manifest["metadata"][name].text() for name in ("adapter_type", "project_name"))
        artifacts.namespace = _namespace_of(artifacts.table_names()) or f"{adapter}://{project}"
    return list(artifacts.events())


def _artifact(name: str, file: _File | None) -> Node:
    if file is None:
        return Node(None)
    if file.size > MAX_ARTIFACT_MB * MB:
        raise BadInput(f"The {name} can be {MAX_ARTIFACT_MB} MB at most.")
    try:
        with file.open() as opened:
            return Node(json_text.read_object(opened.read()))
    except BadInput as problem:
        raise BadInput(f"The {name} cannot be read. {problem}") from problem


def _namespace_of(tables: Sequence[str]) -> str:
    """Returns the namespace in which the graph has these tables, or "". Raises BadInput if there are several."""
    known = (Dataset.objects.filter(name__in=some).values_list("namespace", flat=True) for some in batches(tables))
    namespaces = Counter(namespace for each in known for namespace in each)
    if len(namespaces) > 1:
        raise BadInput(f"Its tables are known in {' and in '.join(sorted(namespaces)[:3])}. Give the namespace.")
    return next(iter(namespaces), "")


def _columns(name: Name, script: Script) -> list[Field]:
    """Returns a model's columns, from its SQL or else an earlier catalog. Untyped ones may be incomplete."""
    dataset = Dataset.objects.filter(key=name_key(name)).first()
    known = {field.name: field.type for field in metadata_of(dataset.pk).fields} if dataset else {}
    with suppress(Declined, LimitReached, ValueError), memory.limited():
        [query] = parse(*script)
        if isinstance(query, exp.Query) and not query.is_star and all(names := [s.output_name for s in query.selects]):
            return [Field(each, known.get(each, "")) for each in names]
    return list(map(Field._make, known.items())) if all(known.values()) else []
