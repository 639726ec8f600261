"""Shows what became of each study."""

from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text
from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore.report.text import printable
from radscore_service.ledger.database import FILE_NAME, open_engine
from radscore_service.ledger.tables import Chain


def print_jobs(data_dir: Path, last: int) -> None:
    if not (data_dir / FILE_NAME).is_file():
        raise Refusal(f"{data_dir} holds no ledger. Give the service's --data-dir or --config.")
    table = Table("Study", "Patient", "Changed", "Model", "State", "Reports", "Detail", box=None)
    engine = open_engine(data_dir)
    with Session(engine) as session:
        for chain in session.scalars(select(Chain).order_by(Chain.id.desc()).limit(last)):
            table.add_row(*(Text(printable(cell)) for cell in _row(chain)))
    engine.dispose()
    console = Console()
    if not console.is_terminal:
        console.width = 1000
    console.print(table)


def _row(chain: Chain) -> list[str]:
    undelivered = [
        f"Report {report.number} waits for {delivery.destination}. {delivery.error}"
        for report in chain.reports
        for delivery in report.deliveries
        if delivery.delivered_at is None
    ]
    return [
        str(chain.study_id),
        chain.study.patient_id,
        f"{datetime.fromtimestamp(chain.study.changed_at):%Y-%m-%d %H:%M}",
        chain.model_name,
        chain.state,
        str(len(chain.reports)),
        " ".join([chain.reason, *undelivered]),
    ]
