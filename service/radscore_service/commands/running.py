"""The commands that run the service."""

import logging
import signal
import threading
import warnings
from pathlib import Path

from radscore.errors import Refusal
from radscore_service.commands.common import ConfigFile


def serve(
    *,
    config: ConfigFile = None,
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
        A model bundle to score every study with.
    port
        The port to listen on; 11112 by default.
    send_to
        Where reports go, as AET@HOST:PORT or the address of a DICOMweb server.
    data_dir
        The folder for received objects and the ledger.
    """
    from radscore_service.config import CONFIG_NOTE, DEFAULT_DESTINATION, SiteConfig
    from radscore_service.disk import write_synced
    from radscore_service.ledger.database import FILE_NAME
    from radscore_service.service import running

    destinations = {DEFAULT_DESTINATION: send_to} if send_to else None
    site = SiteConfig.load(
        config, model=model, port=port, destinations=destinations, data_dir=data_dir
    )
    if not (config or model or (site.data_dir / FILE_NAME).exists()):
        raise Refusal("Give a model with --model, or a site's --config: see 'radscore init'.")
    _log_to_terminal(logging.INFO)
    stop = _stop_signal()
    with running(site) as service:
        (note := site.data_dir / CONFIG_NOTE).unlink(missing_ok=True)
        if config:
            write_synced(note, bytes(config.absolute()))
        # Loaded only now, so that senders do not wait for it after a restart.
        from radscore_service.web.server import serving

        with serving(service):
            stop.wait()


def demo(*, once: bool = False) -> None:
    """Score phantom studies over real DICOM, with a stand-in PACS and nothing to configure.

    Parameters
    ----------
    once
        Stop after the first report, instead of serving the console and waiting for more studies.
    """
    from radscore_service.demo import run_demo

    _log_to_terminal(logging.WARNING)
    run_demo(once, _stop_signal())


def _log_to_terminal(level: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR)
    logging.getLogger("radscore_service").setLevel(level)
    # These quote header values, or repeat what the outbox says of a failed delivery.
    for library in ("pydicom", "pynetdicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="pydicom|highdicom")


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
