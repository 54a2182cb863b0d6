"""The few things that Tieout asks of S3, for its own store and for pointers."""

import base64
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings

from lineage_app.core.addresses import Address
from lineage_app.core.errors import Unavailable
from tieout_engine.sizes import MB

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import HeadObjectOutputTypeDef

PIECE_BYTES = MB


@contextmanager
def reading(address: Address) -> Iterator[tuple[int, Iterator[bytes]]]:
    """An object's size and bytes. Raises FileNotFoundError or Unavailable."""
    bucket, key = _place(address)
    with _explained():
        if address.version_id:
            reply = client().get_object(Bucket=bucket, Key=key, VersionId=address.version_id)
        else:
            reply = client().get_object(Bucket=bucket, Key=key)
        with closing(reply["Body"]) as body:
            yield reply["ContentLength"], body.iter_chunks(PIECE_BYTES)


def describe(address: Address) -> "HeadObjectOutputTypeDef | None":
    bucket, key = _place(address)
    try:
        with _explained():
            return client().head_object(Bucket=bucket, Key=key)
    except FileNotFoundError:
        return None


def upload(path: Path, address: Address, metadata: dict[str, str]) -> None:
    from boto3.exceptions import S3UploadFailedError

    try:
        with _explained():
            client().upload_file(str(path), *_place(address), ExtraArgs={"Metadata": metadata})
    except S3UploadFailedError as error:
        raise _refusal(error.__context__) from error


def names_under(folder: Address, starting: str = "") -> Iterator[str]:
    bucket, key = _place(folder)
    with _explained():
        for page in client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=f"{key}/{starting}"):
            yield from (each["Key"].removeprefix(f"{key}/") for each in page.get("Contents", ()))


def earlier_versions(folder: Address, starting: str) -> Iterator[Address]:
    """Yields the versions that a later one or a delete marker covers."""
    bucket, key = _place(folder)
    with _explained():
        for page in client().get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=f"{key}/{starting}"):
            for each in page.get("Versions", ()):
                if not each["IsLatest"]:
                    yield Address("s3", (bucket, *each["Key"].split("/")), each["VersionId"])


def delete(address: Address) -> None:
    bucket, key = _place(address)
    with _explained():
        client().delete_object(Bucket=bucket, Key=key)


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
    """A bucket with Object Lock refuses an upload without a checksum. Every server knows this one."""
    body, digest = params["body"], hashlib.md5(usedforsecurity=False)
    body = io.BytesIO(body) if isinstance(body, bytes) else body
    start = body.tell()
    while piece := body.read(PIECE_BYTES):
        digest.update(piece)
    body.seek(start)
    params["headers"]["Content-MD5"] = base64.b64encode(digest.digest()).decode()


def _place(address: Address) -> tuple[str, str]:
    return address.parts[0], "/".join(address.parts[1:])


@contextmanager
def _explained() -> Iterator[None]:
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
