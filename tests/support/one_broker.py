"""A pytest plugin: the processes of a parallel run share one broker, where each would else start its own."""

import os
from contextlib import ExitStack, suppress

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    from deploy.broker import BrokerUnavailable, broker_address

    running = ExitStack()
    config.add_cleanup(running.close)
    with suppress(BrokerUnavailable):  # the `broker` fixture says so, to each test that needs it
        os.environ["TEST_KAFKA_BROKERS"] = running.enter_context(broker_address())
