from contextlib import ExitStack, closing

import pytest

from radscore_service.listener import Listener
from radscore_service.spool import Spool
from support.dicom_wire import BareSender


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "spool")


@pytest.fixture
def listen(stack, spool):
    def start(store=spool, senders=(), **options):
        listener = Listener("RADSCORE", ("127.0.0.1", 0), store, senders, **options)
        return stack.enter_context(closing(listener))

    return start


@pytest.fixture
def connect(stack):
    return lambda listener: stack.enter_context(closing(BareSender(listener.port)))
