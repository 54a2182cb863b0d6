"""The few things that Tieout asks of S3, for its own store and for pointers."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings

from lineage_app.common.errors import Unavailable
from lineage_app.snapshots.addresses import Address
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
        raise Unavailable("S3 did not take the file. Check the bucket and Tieout's access to it.") from error


def names_under(folder: Address, starting: str = "") -> Iterator[str]:
    bucket, key = _place(folder)
    with _explained():
        for page in client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=f"{key}/{starting}"):
            yield from (each["Key"].removeprefix(f"{key}/") for each in page.get("Contents", ()))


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
        # Not every compatible server knows AWS's newer checksums, and a snapshot's name checks it anyway.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    session = boto3.Session(access_key or None, secret_key or None, region_name=region or None)
    return session.client("s3", endpoint_url=endpoint or None, config=config)


def _place(address: Address) -> tuple[str, str]:
    return address.parts[0], "/".join(address.parts[1:])


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in ("404", "NoSuchKey", "NoSuchVersion"):
            raise FileNotFoundError(code) from error
        raise Unavailable(f"S3 refused the request ({code}). Check the bucket and Tieout's access to it.") from error
    except BotoCoreError as error:
        raise Unavailable(f"S3 could not be reached ({type(error).__name__}).") from error
