"""Runs a consumer, and kills it at one step of its third message. Arguments: its file, the step, the last offset.

A step is a line of that file, or the start or end of a function that it calls.
"""

import os
import runpy
import signal
import sys
from itertools import count

import confluent_kafka

path, fatal_step, last_offset = sys.argv[1], *map(int, sys.argv[2:])
steps, delivered = count(1), []


class Consumer(confluent_kafka.Consumer):
    def __init__(self, settings):
        super().__init__(settings | {"enable.metrics.push": False})

    def subscribe(self, topics):
        """Starts at the group's offset without joining it, which would wait for the killed member's session to end."""
        self.assign([confluent_kafka.TopicPartition(topic, 0) for topic in topics])

    def poll(self):
        if delivered and (delivered[-1] == last_offset or (fatal_step and len(delivered) == 3)):
            sys.exit()
        delivered.append((message := super().poll()).offset())
        return message

    def commit(self, message):
        """Waits, so that which messages come again depends on the step alone."""
        super().commit(message, asynchronous=False)


def trace(frame, event, argument):
    if path not in (frame.f_code.co_filename, frame.f_back and frame.f_back.f_code.co_filename):
        return None
    is_step = event != "line" or frame.f_code.co_filename == path
    if is_step and len(delivered) == 3 and next(steps) == fatal_step:
        os.kill(os.getpid(), signal.SIGKILL)
    if event == "call" and frame.f_code is Consumer.poll.__code__ and len(delivered) == 3:
        return sys.settrace(None)  # the message is done
    return trace


confluent_kafka.Consumer = Consumer
sys.settrace(trace)
runpy.run_path(path)
