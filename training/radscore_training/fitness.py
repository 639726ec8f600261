"""Leaves out the cases and columns that a model cannot use. Nothing is ever imputed."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.model.clinical import ClinicalInput
from radscore.model.scope import Limits
from radscore.text import listed
from radscore_training.cases import Cases
from radscore_training.loading.assemble import Account
from radscore_training.loading.clinical import is_missing

MIN_PER_CLASS = 5
MIN_PER_SCANNER = 5
# A column that nobody asked for may cost this share of the cases; with more gaps, it goes.
MAX_MISSING = 0.2


def fit_to_train(
    cases: Cases, unasked: Collection[str], combat: bool, account: Account
) -> tuple[Cases, tuple[str, ...]]:
    """The training cohort with no gaps, and the scanners to harmonise."""
    inputs = []
    for each in cases.inputs:
        missing = is_missing(cases.clinical[each.name])
        if missing.all() or (each.name in unasked and missing.mean() > MAX_MISSING):
            account.notes.append(f"{each.name} was not used: {missing.sum()} cases lack it.")
        else:
            inputs.append(each)
    cases = with_clinical(cases, inputs, account)
    scanners: tuple[str, ...] = ()
    if combat:
        cases, scanners = _with_common_scanners(cases, account)
    require_both_classes(cases, MIN_PER_CLASS, "The training cohort", account)
    whole = np.isfinite(cases.values).all(axis=0)
    if not whole.any():
        raise Refusal("Every feature lacks a value for some training case, and none is imputed.")
    if not whole.all():
        names = np.array(cases.columns)
        account.notes.append(
            f"{(~whole).sum():,} features lack a value for some training case, and were not used: "
            f"{listed(names[~whole].tolist(), 3)}."
        )
        cases = cases.with_columns(names[whole].tolist())
    _note_telltale_features(cases, account)
    inputs = [seen for each in inputs if (seen := _as_seen(each, cases, account))]
    taken = [
        f"{each.name} ({', '.join(each.levels)})" if each.levels else each.name
        for each in inputs
        if each.name in unasked
    ]
    if taken:
        account.notes.append(
            f"These columns were taken as clinical inputs: {', '.join(taken)}. Leave out with "
            "--ignore any that will not be known when a patient is scored."
        )
    return replace(cases, inputs=inputs), scanners


def fit_to_score(
    cases: Cases,
    features: Sequence[str],
    inputs: Sequence[ClinicalInput],
    scanners: Sequence[str],
    account: Account,
) -> Cases:
    """The cases that a model with these features, inputs and scanners would not refuse."""
    cases = with_clinical(cases.with_columns(features), inputs, account)
    lacking = np.asarray(np.isnan(cases.values).any(axis=1))
    cases = account.without(cases, lacking, "a feature of the model has no value")
    for each in inputs:
        values = cases.clinical[each.name]
        if each.levels:
            unknown = ~np.isin(values, each.levels)
            cases = account.without(cases, unknown, f"a level of {each.name} unseen in training")
        elif each.limits:
            beyond = (values < each.limits.min) | (values > each.limits.max)
            cases = account.without(cases, beyond, f"{each.name} far outside the training range")
    if scanners:
        known = np.isin(np.char.lower(cases.scanners), np.char.lower(scanners))
        cases = account.without(cases, ~known, "a scanner that the model is not harmonised for")
    return cases


def with_clinical(cases: Cases, inputs: Sequence[ClinicalInput], account: Account) -> Cases:
    for each in inputs:
        missing = is_missing(cases.clinical[each.name])
        cases = account.without(cases, missing, f"no value for {each.name}")
    return replace(cases, inputs=inputs)


def require_both_classes(cases: Cases, least: int, what: str, account: Account) -> None:
    if cases.rarer_class >= least:
        return
    without, with_event = (len(set(cases.patients[cases.outcomes == label])) for label in (0, 1))
    reasons = Counter(reason for _, reason in account.left_out).most_common(3)
    left_out = "; ".join(f"{count} for: {reason.rstrip('.')}" for reason, count in reasons)
    raise Refusal(
        f"{what} has {with_event} patients with the outcome and {without} without it, and needs "
        f"at least {least} of each."
        + (f" Cases were left out: {left_out}." if reasons else "")
        + (
            " Rows that share a patient ID count once; a column 'patient' beside 'id' overrides "
            "DICOM's."
            if len(set(cases.patients)) < len(cases)
            else ""
        )
    )


def _with_common_scanners(cases: Cases, account: Account) -> tuple[Cases, tuple[str, ...]]:
    sizes = Counter(cases.scanners.tolist())
    common = sorted(name for name, size in sizes.items() if name and size >= MIN_PER_SCANNER)
    if len(common) < 2:
        raise Refusal(
            f"ComBat needs two or more scanners with {MIN_PER_SCANNER} training cases each. "
            "A feature table names them in a column 'scanner'."
        )
    reason = f"too few cases from its scanner for ComBat (under {MIN_PER_SCANNER})"
    return account.without(cases, ~np.isin(cases.scanners, common), reason), tuple(common)


def _gives_outcome(cases: Cases, values: Floats) -> Mask:
    """For each column, whether its own AUC is over 0.99, in a cohort where that is no accident."""
    events = cases.outcomes == 1
    ranks = rankdata(values, axis=0)
    beyond_chance = (ranks[events].mean(axis=0) - ranks[~events].mean(axis=0)) / len(cases)
    return np.asarray((np.abs(beyond_chance) > 0.49) & (len(cases) >= 30))


def _note_telltale_features(cases: Cases, account: Account) -> None:
    """In a table of unknown origin, the measured Ki-67 or a row number passes for a feature."""
    names = np.array(cases.columns)[_gives_outcome(cases, cases.values)].tolist()
    if names:
        account.notes.append(
            f"Each of these features alone all but gives the outcome: {listed(names, 3)}. If one "
            "was not measured on the images, train again with --ignore and its name."
        )


def _as_seen(wanted: ClinicalInput, cases: Cases, account: Account) -> ClinicalInput | None:
    """Narrows an input to what training can vouch for."""
    values = cases.clinical[wanted.name]
    if len(set(values.tolist())) < 2:
        account.notes.append(f"{wanted.name} was not used: it is the same in every training case.")
        return None
    codes = np.unique(values, return_inverse=True)[1]
    if _gives_outcome(cases, codes[:, None].astype(float))[0]:
        account.notes.append(
            f"{wanted.name} alone all but gives the outcome. If it was derived from the outcome, "
            "or is not known before it, train again with --ignore and that name."
        )
    if wanted.levels and not wanted.ordered:
        levels = tuple(level for level in wanted.levels if level in values)
        aliases = {alias: level for alias, level in wanted.aliases.items() if level in levels}
        return wanted.model_copy(update={"levels": levels, "aliases": aliases})
    if wanted.levels or wanted.limits or wanted.from_mask:
        return wanted
    # Wide enough for any real patient, and narrow enough to catch a wrong unit or a slipped key.
    low, high = float(values.min()), float(values.max())
    reach = 2 * (high - low)
    limits = Limits(min=max(low - reach, 0) if low >= 0 else low - reach, max=high + reach)
    return wanted.model_copy(update={"limits": limits})
