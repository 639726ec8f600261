"""Imports the tables that are saved in a folder, and again whenever one changes."""

import logging
from contextlib import suppress
from pathlib import Path

from sqlalchemy import func, select

from radscore.errors import Refusal
from radscore_service.clinical.tables import import_values
from radscore_service.ledger.tables import ModelVersion
from radscore_service.site import Site

log = logging.getLogger(__name__)

# Those that cannot be read too, so that they get a note.
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_NOTE = ".refused.txt"
_REFUSED = "{} clinical table(s) were refused: see the note beside each."
_Stamp = tuple[int, int, int | None]


def problem_in(folder: Path) -> str:
    """As far as the service's notes tell."""
    if not folder.is_dir():
        return f"The folder for clinical tables, {folder}, does not exist."
    tables = (folder / note.name.removesuffix(_NOTE) for note in folder.glob(f"?*{_NOTE}"))
    count = sum(map(Path.is_file, tables))
    return _REFUSED.format(count) if count else ""


class WatchedFolder:
    def __init__(self, site: Site, folder: Path) -> None:
        self._site = site
        self._folder = folder
        self._seen: dict[Path, _Stamp] = {}
        self._read: dict[Path, _Stamp] = {}
        self._refused: set[Path] = set()
        self._unreadable = False

    @property
    def problem(self) -> str:
        """Names no file, as a name may be a patient's."""
        if self._unreadable:
            return "The folder for clinical tables cannot be read."
        return _REFUSED.format(len(self._refused)) if self._refused else ""

    def look(self) -> None:
        before, self._seen = self._seen, self._stamps()
        self._refused &= set(self._seen)
        for path, stamp in sorted(self._seen.items(), key=lambda item: item[1]):
            # A file that has changed since the last look may still be being written.
            if before.get(path) == stamp != self._read.get(path):
                self._import(path)
                self._read[path] = stamp

    def _stamps(self) -> dict[Path, _Stamp]:
        # A new model may take a column that was passed over.
        with self._site.ledger.read() as session:
            newest_model = session.scalar(select(func.max(ModelVersion.id)))
        try:
            found = {
                path: (path.stat().st_mtime_ns, path.stat().st_size, newest_model)
                for path in self._folder.iterdir()
                # Office programs keep a lock file beside an open table.
                if path.suffix.lower() in _TABLES and path.name[0] not in "~."
            }
        except OSError:
            self._unreadable = True
            return {}
        self._unreadable = False
        return found

    def _import(self, path: Path) -> None:
        note = path.with_name(path.name + _NOTE)
        try:
            imported = import_values(self._site, "the watched folder", path, watched=True)
        except Refusal as refusal:
            self._refused.add(path)
            log.warning("A clinical table was refused: see the note beside it.")
            with suppress(OSError):
                note.write_text(f"Nothing was imported. {refusal}\n", encoding="utf-8")
        else:
            self._refused.discard(path)
            log.info(
                "A clinical table gave %d new or changed value(s). %d row(s) match no study yet.",
                *(imported.values, imported.unmatched),
            )
            with suppress(OSError):
                note.unlink(missing_ok=True)
