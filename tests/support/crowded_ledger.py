"""Fills a ledger with altered copies of its one scored study, as years of service would."""

import random
import time

from radscore_service.ledger.tables import Base

FAMILIES = ("Abara", "Berg", "Costa", "Dvořák", "Evans", "Fujita", "Haddad", "Müller", "Novak")
# The newest studies: they have their documents, a shadow's score and mostly an outcome.
RECENT = 2000
_RARE = {3: "waiting", 5: "not scored", 7: "failed"}


def crowd(site, copies):
    """Study 1 must be scored, live and in shadow. The copies follow it, and have no files."""
    rng, now = random.Random(0), time.time()
    with site.ledger.engine.begin() as connection:
        sql = connection.exec_driver_sql
        sql("CREATE TEMP TABLE made (n INTEGER PRIMARY KEY, who, at, recent, fate, p, q)")
        rows = []
        for n in range(1, copies + 1):
            live = rng.betavariate(1.2, 1.2)
            shadow = min(max(live + rng.gauss(0, 0.07), 0.01), 0.99)
            fate = _RARE.get(n % 500, "scored" if n % 10 else "imaging only")
            who = f"{rng.choice(FAMILIES)}^Phantom {n}"
            rows.append((n, who, now - 600 * (copies - n), copies - n < RECENT, fate, live, shadow))
        sql("INSERT INTO made VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        steps = {name: sql(f"SELECT max(id) FROM {name}").scalar() for name in _COPIED}
        for name, (where, changes) in _COPIED.items():
            values = {}
            for column in Base.metadata.tables[name].columns:
                keyed = name if column.primary_key else None
                keyed = next((it.column.table.name for it in column.foreign_keys), keyed)
                step = f" + n * {steps[keyed]}" if keyed in steps else ""
                values[column.name] = changes.get(column.name, f"t.{column.name}{step}")
            sql(
                f"INSERT INTO {name} ({', '.join(values)}) SELECT {', '.join(values.values())} "
                f"FROM made CROSS JOIN {name} t WHERE t.id <= {steps[name]} AND {where}"
            )
        sql(
            "INSERT INTO outcomes (model_name, identity_id, positive) "
            f"SELECT (SELECT name FROM model_versions), 1 + n * {steps['identities']}, "
            "(n * 37 % 100) / 100.0 < p FROM made WHERE n % 3 AND (recent OR n % 10 = 1)"
        )
        sql("DROP TABLE made")


_ID = "'MADE-' || n"
_REPORTED = "fate != 'waiting'"
# For each table: which copies get its rows, and the columns that differ.
_COPIED = {
    "studies": (
        "true",
        {
            "uid": "'2.25.' || n",
            "patient_id": _ID,
            "patient_name": "who",
            "accession": "'A' || n",
            "changed_at": "made.at",
            "purged_at": "made.at",
        },
    ),
    "identities": ("true", {"patient_id": _ID, "name": "iif(t.name = '', '', who)"}),
    "series": ("true", {}),
    "received": ("true", {"file": "NULL"}),
    "chains": (
        "(recent OR NOT shadow)",
        {
            "state": "fate",
            "reason": "iif(fate = 'waiting', 'No contour has arrived.', '')",
            "results": "json_set(results, '$[0].probability', iif(shadow, q, p))",
        },
    ),
    "reports": (_REPORTED, {"state": "fate"}),
    "documents": (_REPORTED, {"compressed": "iif(recent, compressed, x'')"}),
    "deliveries": (_REPORTED, {}),
    "audit": ("study_id", {"at": "made.at"}),
}
