from kombu import Connection

from lineage_app.config.broker import Transport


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
