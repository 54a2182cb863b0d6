import shutil
import subprocess

import pytest
from kombu import Connection

from lineage_app.config.broker import Transport
from tests.support.live import Live
from tests.support.services import background, eventually, free_port, is_listening


def test_a_message_left_empty_by_a_power_cut_is_passed_over(tmp_path):
    options = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    (tmp_path / "0_empty.wake.msg").touch()
    with (
        Connection(transport=Transport, transport_options=options) as connection,
        connection.SimpleQueue("wake", no_ack=True) as queue,
    ):
        queue.put({"n": 1})
        assert queue.get(timeout=5).payload == {"n": 1}
    assert list(tmp_path.glob("*.msg")) == []


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("redis-server") and shutil.which("openssl")), reason="Needs Redis and OpenSSL.")
def test_the_certificate_of_redis_is_checked(tmp_path):
    certificate, key, port = tmp_path / "redis.crt", tmp_path / "redis.key", free_port()
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    script = "from lineage_app.config.celery import app; app.connection().connect(); print('connected')"

    def connect(address):
        ran = Live(tmp_path, REDIS_URL=address).run("shell", "--verbosity=0", "--command", script)
        return ran.stdout + ran.stderr

    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with background(["redis-server", "--bind", "127.0.0.1", "--port", "0", "--save", "", *tls]):
        eventually(lambda: is_listening(port), "Redis")
        assert "CERTIFICATE_VERIFY_FAILED" in connect(f"rediss://127.0.0.1:{port}/0")
        assert connect(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}") == "connected\n"
        assert "Hostname mismatch" in connect(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")
