"""Whether the cases that a version scores are still like those that it was trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri
from sqlalchemy import select

from radscore.arrays import Floats
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import Chain
from radscore_service.registry.cases import SCORED
from radscore_service.registry.lookup import find_version
from radscore_service.site import Site

WINDOW = 200
FEWEST = 20
# The customary limit for a large shift. Small samples reach it by chance, so it rises for them.
LARGE_SHIFT = 0.25
FALSE_ALARMS = 0.01
# By the fewest lesions, the deciles that part the bins: few cases in many bins hide any shift.
_EDGES = {100: range(9), 50: (1, 3, 5, 7), 0: (2, 6)}


@dataclass(frozen=True)
class Shift:
    """One quantity's recent values against the training cohort's, over the same bins."""

    name: str
    kind: str
    lesions: int
    # The upper edge of each bin but the last or, for a category, the levels.
    bins: list[float] | list[str]
    expected: list[float]
    observed: list[float]
    # The population stability index, and the value above which it counts as drift.
    index: float
    limit: float
    drifted: bool


def drift_of(site: Site, name: str, version: str | None = None) -> list[Shift]:
    """Over the newest studies: scores, clinical values, and then features by their drift."""
    with site.ledger.read() as session:
        row = find_version(session, name, version)
        recent = select(Chain.study_id, Chain.results, Chain.features)
        recent = recent.where(Chain.model_id == row.id, SCORED).order_by(Chain.id.desc())
        # A version that was promoted from shadow may have scored a study in both roles.
        studies = {it.study_id: it for it in session.execute(recent.limit(WINDOW))}.values()
    model = site.bundles.open(row.digest)
    cohort, names = model.cohort, model.manifest.features
    results = [it for study in studies for it in study.results if it["probability"] is not None]
    features = np.frombuffer(b"".join(it.features for it in studies), "<f8").reshape(-1, len(names))
    counted = []
    for status, title, deciles in (
        (State.SCORED, "Probability", cohort.probability_deciles),
        (State.IMAGING_ONLY, "Imaging-only probability", cohort.imaging_probability_deciles),
    ):
        values = [it["probability"] for it in results if it["status"] == status]
        counted.append((title, "score", *_by_decile(values, deciles)))
    for input_name, deciles in cohort.clinical_deciles.items():
        values = [it["clinical"][input_name] for it in results if input_name in it["clinical"]]
        counted.append((input_name, "clinical", *_by_decile(values, deciles)))
    for input_name, shares in cohort.level_shares.items():
        seen = Counter(it["clinical"].get(input_name) for it in results)
        counts = [seen[level] for level in shares]
        counted.append((input_name, "clinical", list(shares), list(shares.values()), counts))
    for index, deciles in enumerate(cohort.feature_deciles):
        counted.append((names[index], "feature", *_by_decile(features[:, index], deciles)))
    trained_on, chance = model.manifest.training.cases, FALSE_ALARMS / len(counted)
    shifts = [_shift(*it, trained_on, chance) for it in counted if sum(it[-1]) and it[2]]
    return sorted(shifts, key=lambda it: (it.kind == "feature") * (1 + 1 / (1 + it.index)))


def _by_decile(
    values: Sequence[float] | Floats, deciles: Sequence[float]
) -> tuple[list[float] | list[str], list[float], list[int]]:
    wanted = next(it for fewest, it in _EDGES.items() if len(values) >= fewest)
    # Where deciles tie, the share up to that value is unknown, so its bins are merged.
    places = [at for at, edge in enumerate(deciles) if at in wanted and deciles.count(edge) == 1]
    edges = [deciles[place] for place in places]
    expected = np.diff([0, *((place + 1) / 10 for place in places), 1])
    counts = np.bincount(np.searchsorted(edges, np.asarray(values)), minlength=len(expected))
    return edges, expected.tolist(), counts.tolist()


def _shift(
    name: str,
    kind: str,
    bins: list[float] | list[str],
    expected: list[float],
    counts: list[int],
    trained_on: int,
    chance: float,
) -> Shift:
    lesions = sum(counts)
    # Half a case in each bin keeps an empty one from making the index infinite.
    now, then = (
        (it + 0.5) / (it + 0.5).sum() for it in (np.array(counts), np.array(expected) * trained_on)
    )
    index = float(((now - then) * np.log(now / then)).sum())
    # With no drift, the index is chi-squared times this sum.
    noise = float(chdtri(len(counts) - 1, chance)) * (1 / lesions + 1 / trained_on)
    limit = max(LARGE_SHIFT, noise)
    observed = [count / lesions for count in counts]
    drifted = lesions >= FEWEST and index > limit
    return Shift(name, kind, lesions, bins, expected, observed, index, limit, drifted)
