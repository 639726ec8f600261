"""One round of the soak. benchmarks/soak.py runs many."""

from soak.plots import ENDINGS, OPENINGS, TURNS
from soak.run import soak


def test_each_study_ends_with_one_unbroken_chain_whose_head_is_true(program, tmp_path):
    verdict = soak(program, tmp_path, seed=1, rounds=1, more_turns=0, seconds=1.5, patience=120)
    assert verdict.faults == [], verdict.log
    assert set(verdict.steps) >= {it.__name__ for it in (*OPENINGS, *TURNS, *ENDINGS)}
    assert verdict.counts["kills of the service"] >= 2
    assert verdict.counts["kills of a worker"] == 2
    assert "PHANTOM" not in verdict.log
