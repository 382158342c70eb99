import pytest

from tests.support.workers import Workers


@pytest.fixture
def workers(kafka):
    return Workers(kafka)
