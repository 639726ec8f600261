"""Starts the service's parts in order, and stops them in reverse."""

import fcntl
import gc
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy.orm import sessionmaker

from radscore.errors import Refusal
from radscore.pipeline.score import imaging_of
from radscore.pipeline.selfcheck import load_model
from radscore.runtime.cache import StepCache
from radscore.runtime.executor import Executor
from radscore_service import worker
from radscore_service.config import DEFAULT_DESTINATION, Peer, SiteConfig
from radscore_service.intake import Intake
from radscore_service.ledger.database import open_engine
from radscore_service.listener import Listener
from radscore_service.matcher import Matcher
from radscore_service.model_store import ModelStore
from radscore_service.outbox import Outbox, retry_all_now
from radscore_service.spool import Spool, make_folder

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1


@contextmanager
def running(config: SiteConfig) -> Iterator[Peer]:
    """Gives the address that the service listens on."""
    if config.model is None:
        raise Refusal("Name the model to score with: --model, or 'model' in the configuration.")
    model = load_model(config.model)
    imaging_of(model)
    with ExitStack() as stack:
        make_folder(config.data_dir)
        try:
            lock = stack.enter_context((config.data_dir / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"Another radscore is serving from {config.data_dir}.") from None
        engine = open_engine(config.data_dir)
        stack.callback(engine.dispose)
        ledger = sessionmaker(engine)
        spool = Spool(config.data_dir / "spool")
        cache = StepCache(config.data_dir / "cache")
        models = ModelStore(config.data_dir / "models")
        models.install(model)
        for name, count in retry_all_now(ledger).items():
            if name not in config.destinations:
                log.warning("%d report(s) wait for '%s', which is not configured.", count, name)

        address = (str(config.listen), config.port)
        listener = Listener(config.ae_title, address, spool.store, config.senders)
        stack.callback(listener.close)
        prepare = partial(worker.prepare, models.path_of(model.digest))
        executor = stack.enter_context(Executor(config.workers, config.job_seconds, prepare))
        intake = Intake(spool, ledger, model, config.quiet_seconds)

        scheduler = BackgroundScheduler(
            timezone="UTC",
            executors={"default": ThreadPoolExecutor(len(config.destinations) + 2)},
            job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
        )
        every_tick = partial(scheduler.add_job, trigger="interval", seconds=TICK_SECONDS)
        every_tick(Matcher(config, intake, models, executor, cache).tick)
        for name, peer in config.destinations.items():
            every_tick(Outbox(ledger, config.ae_title, name, peer).deliver)
        scheduler.add_job(cache.prune, "cron", hour=3)
        scheduler.start()
        stack.callback(scheduler.shutdown)
        # pynetdicom collects garbage as it goes, which is slow with our libraries' objects in it.
        gc.freeze()

        here = Peer(ae_title=config.ae_title, host=address[0], port=listener.port)
        manifest = model.manifest
        log.info("Listening as %s with model %s %s.", here, manifest.name, manifest.version)
        if not config.destinations:
            log.warning(
                "With no --send-to, reports wait for a destination '%s'.", DEFAULT_DESTINATION
            )
        yield here
