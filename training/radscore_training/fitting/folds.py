"""Stratified folds that keep each patient's rows together, and work shared between threads."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from radscore.arrays import Floats
from radscore.runtime.cores import usable_cores
from radscore_training.cases import Rows

Item = TypeVar("Item")
Result = TypeVar("Result")
Fold = tuple[Rows, Rows]

_WORKER = "fitting"


def shuffled_patients(outcomes: Floats, patients: Rows, seed: int) -> tuple[Rows, Rows, Rows]:
    """Each row's patient counted from 0, and the patients without and with an event, shuffled."""
    _, patient_of = np.unique(patients, return_inverse=True)
    has_event = np.bincount(patient_of, outcomes) > 0
    order = np.random.default_rng(seed).permutation(len(has_event))
    return patient_of, order[~has_event[order]], order[has_event[order]]


def fold_numbers(outcomes: Floats, patients: Rows, count: int, seed: int) -> Rows:
    """Each row's fold. There are fewer than `count` if a class has too few patients."""
    patient_of, without, with_event = shuffled_patients(outcomes, patients, seed)
    count = max(2, min(count, *(len(set(patient_of[outcomes == label])) for label in (0, 1))))
    # Patients with rows of both classes come between the others, so that each class is one run.
    all_events = np.bincount(patient_of, 1 - outcomes)[with_event] == 0
    order = np.concatenate([without, with_event[~all_events], with_event[all_events]])
    return np.asarray(np.argsort(order)[patient_of] % count)


def folds_of(numbers: Rows) -> list[Fold]:
    """The training and held-out rows of each fold."""
    return [
        (np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in np.unique(numbers)
    ]


def make_folds(outcomes: Floats, patients: Rows, count: int, seed: int) -> list[Fold]:
    return folds_of(fold_numbers(outcomes, patients, count, seed))


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on threads unless it is already on one. The results do not depend on their number."""
    if _on_worker():
        return [function(item) for item in items]
    with repeatable():
        pool = ThreadPoolExecutor(usable_cores(), _WORKER)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def repeatable() -> Iterator[None]:
    """Keeps linear algebra to one thread, so that its sums do not vary between machines."""
    if _on_worker():
        # The settings are the whole process's, and `each` has made them.
        yield
        return
    with threadpool_limits(1), warnings.catch_warnings():
        # A network or SVM that stops at its iteration limit is judged by its folds like any other.
        warnings.filterwarnings("ignore", module=r"sklearn\.(neural_network|svm)")
        yield


def _on_worker() -> bool:
    return threading.current_thread().name.startswith(_WORKER)
