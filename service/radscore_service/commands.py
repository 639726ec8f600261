"""The service's subcommands."""

import logging
import signal
import threading
from pathlib import Path


def serve(
    *,
    config: Path | None = None,
    model: Path | None = None,
    port: int | None = None,
    send_to: str | None = None,
    data_dir: Path | None = None,
) -> None:
    """Receive studies over DICOM, score them, and send each report to the PACS.

    Parameters
    ----------
    config
        The site configuration, a YAML file. Without one, only this machine can connect.
    model
        The model bundle to score every study with.
    port
        The port to listen on; 11112 by default.
    send_to
        Where reports go, as AET@HOST:PORT.
    data_dir
        The folder for received objects and the ledger.
    """
    from radscore_service.config import DEFAULT_DESTINATION, SiteConfig
    from radscore_service.service import running

    destinations = {DEFAULT_DESTINATION: send_to} if send_to else None
    site = SiteConfig.load(
        config, model=model, port=port, destinations=destinations, data_dir=data_dir
    )
    _log_to_terminal()
    stop = _stop_signal()
    with running(site):
        stop.wait()


def demo(*, once: bool = False) -> None:
    """Score a phantom study over real DICOM, with a stand-in PACS and nothing to configure.

    Parameters
    ----------
    once
        Stop after the first report, instead of waiting for more studies.
    """
    from radscore_service.demo import run_demo

    _log_to_terminal(logging.WARNING)
    run_demo(once, _stop_signal())


def jobs(*, config: Path | None = None, data_dir: Path | None = None, last: int = 50) -> None:
    """List the newest studies that the service received, and what became of each.

    Parameters
    ----------
    config
        The site configuration, to find the data folder by.
    data_dir
        The service's data folder.
    last
        How many to list.
    """
    from radscore_service.config import SiteConfig
    from radscore_service.jobs import print_jobs

    print_jobs(SiteConfig.load(config, data_dir=data_dir).data_dir, last)


def _log_to_terminal(level: int = logging.INFO) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR)
    logging.getLogger("radscore_service").setLevel(level)
    # These quote header values, or repeat what the outbox says of a failed delivery.
    for library in ("pydicom", "pynetdicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
