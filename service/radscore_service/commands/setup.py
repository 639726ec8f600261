"""The commands that set a site up, and keep it safe."""

from importlib.resources import files
from pathlib import Path

from radscore.errors import Refusal
from radscore.text import when
from radscore_service.commands.common import HERE, Where, print_table, say, who


def init(file: Path = Path("radscore.yaml"), /) -> None:
    """Write a site configuration, with every setting explained.

    Parameters
    ----------
    file
        Where to write it.
    """
    if file.exists():
        raise Refusal(f"{file} exists already. Name another file.")
    # It may come to hold a password.
    file.touch(mode=0o600)
    file.write_bytes(files("radscore_dicom_config").joinpath("site.yaml").read_bytes())
    say(f"Wrote {file}. Edit it, and then run: radscore check --config {file}")


def check(*, where: Where = HERE) -> None:
    """Check the site configuration, the models and the outbox, and echo each peer."""
    import ssl

    from sqlalchemy import func, select

    from radscore.model.bundle import imaging_of
    from radscore.pipeline.selfcheck import load_model
    from radscore_service.clinical.folder import problem_in
    from radscore_service.health import status_of
    from radscore_service.ledger.tables import Study
    from radscore_service.peers.diagnosis import diagnose, peers_of
    from radscore_service.registry.lookup import models_in_use

    with where.open(create=True) as site:
        config, problems = site.config, status_of(site).problems
        say("The configuration is valid.")
        if config.tls:
            config.tls.context(ssl.Purpose.CLIENT_AUTH)
        with site.ledger.read() as session:
            bundles = [site.bundles.path_of(it.digest) for it in models_in_use(session)]
            studies = session.scalar(select(func.count(Study.id)))
        # A mistyped folder is new, and so gives itself away.
        say(f"The data folder {config.data_dir.absolute()} holds {studies or 'no'} studies.")
        models = map(load_model, [*bundles, *filter(None, [config.model])])
        for model in {it.digest: it for it in models}.values():
            imaging_of(model)
            say(f"Model {model.manifest.name} {model.manifest.version} passes its self-check.")
    for peer in peers_of(config):
        if problem := diagnose(config, peer):
            problems.append(f"The {peer.name}: {problem}")
        else:
            say(f"The {peer.name} answers at {peer.target}.")
    if not config.destinations:
        problems.append("No destination is configured, so reports would wait.")
    if config.clinical.folder and (problem := problem_in(config.clinical.folder)):
        problems.append(problem)
    say(*problems)
    if problems:
        raise Refusal(f"The check found {len(problems)} problem(s).")


def backup(folder: Path, /, *, where: Where = HERE) -> None:
    """Copy the data folder as it stands at one moment, also while the service runs.

    Parameters
    ----------
    folder
        A new folder. To restore it, make it the data folder.
    """
    from radscore_service.backup import back_up

    with where.open() as site:
        back_up(site, who(), folder)
    say(f"Backed up to {folder}.")


def audit(*, last: int = 100, out: Path | None = None, where: Where = HERE) -> None:
    """Show who did what, and what went where.

    Parameters
    ----------
    last
        How many of the newest entries.
    out
        A CSV file to write them to.
    """
    from radscore.tables.write import write_csv
    from radscore_service.studies.history import audit_trail

    with where.open() as site:
        events = audit_trail(site, last)[::-1]
    columns = ("Time", "Who", "Action", "Study", "Detail")
    rows = [(when(it.at), it.who, it.action, it.study_id or "", it.detail) for it in events]
    if out:
        write_csv(out, columns, rows)
    else:
        print_table(columns, rows)
