"""Storage in S3, and the client that it shares with pointers."""

import base64
import hashlib
import io
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings

from lineage_app.core.addresses import Address
from lineage_app.core.errors import Unavailable
from lineage_app.core.storage import FolderStorage, Stat, Storage, write_pieces
from tieout_engine.digests import digest_of
from tieout_engine.sizes import MB

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import HeadObjectOutputTypeDef

PIECE_BYTES = MB
COPY_KEPT_SECONDS = 7 * 24 * 60 * 60
COPY_MARKED_AFTER_SECONDS = 60 * 60


class S3Storage(Storage):
    """Keeps files under an address in S3. Each machine has copies of those that it has used lately."""

    def __init__(self, root: Address) -> None:
        # Copies lie apart, so that dropping old ones can never touch a store that was a folder before.
        self.root, self.folder = root, settings.TIEOUT_HOME / "cache"
        self._copies = FolderStorage(self.folder)

    def __str__(self) -> str:
        return str(self.root)

    def stat(self, key: str) -> Stat | None:
        if (head := self._head(key)) is None:
            return None
        stamp = int(digest_of(head["ETag"], head["LastModified"].timestamp())[:15], 16)
        return Stat(head["ContentLength"], stamp, "VersionId" in head)

    def read(self, key: str) -> Iterator[bytes]:
        with reading(self.root / key) as (_, pieces):
            yield from pieces

    def fetch(self, key: str, sha256: str = "") -> Path:
        try:
            # Marks the copy as in use. Not each time, since a touched file has to be hashed again.
            if (self.folder / key).stat().st_mtime < time.time() - COPY_MARKED_AFTER_SECONDS:
                os.utime(self.folder / key)
        except FileNotFoundError:
            with suppress(FileNotFoundError), self._copies.draft_of(key) as draft:
                digest = write_pieces(draft, self.read(key))
                if not sha256 or digest == sha256:
                    self._keep_copy(key, draft)
        return self.folder / key

    def is_intact(self, key: str, sha256: str) -> bool:
        """Repairs the object from this machine's copy, or the copy from the object, before it answers."""
        copy = self.folder / key
        if self._copies.is_intact(key, sha256):
            head = self._head(key)
            if not head or (head["ContentLength"], head["Metadata"].get("name")) != (copy.stat().st_size, copy.name):
                self._upload(key, copy)
        else:
            self._copies.delete(key)
        return self.fetch(key, sha256).exists()

    def find(self, prefix: str) -> Iterable[str]:
        bucket, start = _bucket_and_key(self.root / prefix)
        with _translate_errors():
            pages = client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=start)
            return [prefix + each["Key"].removeprefix(start) for page in pages for each in page.get("Contents", ())]

    def earlier_versions(self, prefix: str) -> Iterable[tuple[str, bytes]]:
        bucket, start = _bucket_and_key(self.root / prefix)
        with _translate_errors():
            for page in client().get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=start):
                for each in (each for each in page.get("Versions", ()) if not each["IsLatest"]):
                    version = Address("s3", (bucket, each["Key"]), each["VersionId"])
                    with suppress(FileNotFoundError), reading(version) as (_, pieces):
                        yield prefix + each["Key"].removeprefix(start), b"".join(pieces)

    def write(self, key: str, content: bytes) -> None:
        bucket, name = _bucket_and_key(self.root / key)
        with _translate_errors():
            client().put_object(Bucket=bucket, Key=name, Body=content)

    def publish(self, key: str, draft: Path) -> None:
        self._upload(key, draft)
        self._keep_copy(key, draft)

    def delete(self, key: str) -> None:
        self._copies.delete(key)
        bucket, name = _bucket_and_key(self.root / key)
        with _translate_errors():
            client().delete_object(Bucket=bucket, Key=name)

    def _head(self, key: str) -> "HeadObjectOutputTypeDef | None":
        bucket, name = _bucket_and_key(self.root / key)
        with suppress(FileNotFoundError), _translate_errors():
            return client().head_object(Bucket=bucket, Key=name)
        return None

    def _upload(self, key: str, file: Path) -> None:
        from boto3.exceptions import S3UploadFailedError

        mark = {"name": Path(key).name}  # an object that something else replaced loses it
        try:
            with _translate_errors():
                client().upload_file(str(file), *_bucket_and_key(self.root / key), ExtraArgs={"Metadata": mark})
        except S3UploadFailedError as error:
            raise _refusal(error.__context__) from error

    def _keep_copy(self, key: str, draft: Path) -> None:
        """Keeps a copy, and drops the unused ones in its folder. That spreads the clearing up over the writes."""
        self._copies.publish(key, draft)
        for copy in (self.folder / key).parent.iterdir():
            with suppress(FileNotFoundError):
                if copy.stat().st_mtime < time.time() - COPY_KEPT_SECONDS:
                    copy.unlink()


@contextmanager
def reading(address: Address) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Gives an object's size and bytes. Raises FileNotFoundError or Unavailable."""
    bucket, key = _bucket_and_key(address)
    with _translate_errors():
        if address.version_id:
            reply = client().get_object(Bucket=bucket, Key=key, VersionId=address.version_id)
        else:
            reply = client().get_object(Bucket=bucket, Key=key)
        with closing(reply["Body"]) as body:
            yield reply["ContentLength"], body.iter_chunks(PIECE_BYTES)


def objects_under(folder: Address) -> Iterator[tuple[Address, int, str]]:
    """Yields the address, size and ETag of each object in a folder or below it."""
    bucket, prefix = _bucket_and_key(folder / "")
    with _translate_errors():
        for page in client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            for each in page.get("Contents", ()):
                yield Address("s3", (bucket,)) / each["Key"], each["Size"], each["ETag"]


def client() -> "S3Client":
    # By process, because connections do not survive a fork.
    keys = settings.TIEOUT_S3_ACCESS_KEY, settings.TIEOUT_S3_SECRET_KEY
    return _client(os.getpid(), settings.TIEOUT_S3_ENDPOINT, settings.TIEOUT_S3_REGION, *keys)


@lru_cache(maxsize=1)
def _client(process: int, endpoint: str, region: str, access_key: str, secret_key: str) -> "S3Client":
    import boto3  # slow to load, and most installations never need it
    from botocore.config import Config

    config = Config(
        connect_timeout=5,
        read_timeout=60,
        retries={"mode": "standard", "total_max_attempts": 2},
        s3={"addressing_style": "path" if endpoint else "auto"},
        # Not every compatible server knows AWS's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    session = boto3.Session(access_key or None, secret_key or None, region_name=region or None)
    made = session.client("s3", endpoint_url=endpoint or None, config=config)
    for operation in ("PutObject", "UploadPart"):
        made.meta.events.register(f"before-call.s3.{operation}", _add_checksum)
    return made


def _add_checksum(params: dict[str, Any], **details: Any) -> None:
    """Adds a Content-MD5 header, which every server knows. A bucket with Object Lock requires a checksum."""
    body, digest = params["body"], hashlib.md5(usedforsecurity=False)
    body = io.BytesIO(body) if isinstance(body, bytes) else body
    start = body.tell()
    while piece := body.read(PIECE_BYTES):
        digest.update(piece)
    body.seek(start)
    params["headers"]["Content-MD5"] = base64.b64encode(digest.digest()).decode()


def _bucket_and_key(address: Address) -> tuple[str, str]:
    return address.parts[0], "/".join(address.parts[1:])


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if _code_of(error) in ("404", "NoSuchKey", "NoSuchVersion"):
            raise FileNotFoundError(_code_of(error)) from error
        raise _refusal(error) from error
    except BotoCoreError as error:
        raise Unavailable(f"S3 could not be reached ({type(error).__name__}).") from error


def _refusal(error: BaseException | None) -> Unavailable:
    return Unavailable(f"S3 refused the request ({_code_of(error)}). Check the bucket and Tieout's access to it.")


def _code_of(error: BaseException | None) -> str:
    return error.response.get("Error", {}).get("Code", "") if isinstance(error, ClientError) else ""
