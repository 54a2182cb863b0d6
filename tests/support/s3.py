"""Fixtures for a real S3-compatible server."""

import shutil
import uuid

import pytest

from lineage_app.core import s3
from tests.support.services import seaweedfs

KEYS = "tests", "a secret for the tests"


@pytest.fixture(scope="session")
def s3_server():
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed, so there is no S3 server.")
    with seaweedfs(*KEYS) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_server, settings, monkeypatch):
    """The name of an empty one."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    settings.TIEOUT_S3_ENDPOINT, settings.TIEOUT_S3_REGION = s3_server, "us-east-1"
    settings.TIEOUT_S3_ACCESS_KEY, settings.TIEOUT_S3_SECRET_KEY = KEYS
    name = f"bucket-{uuid.uuid4().hex[:8]}"
    s3.client().create_bucket(Bucket=name)
    return name
