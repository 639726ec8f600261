import pytest
import yaml

from radscore.errors import Incomplete, Refusal
from radscore.model.clinical import ClinicalInput, encode_clinical, parse_clinical

AGE = ClinicalInput(name="age", unit="years", limits={"min": 0, "max": 120})
STAGE = ClinicalInput(name="t_stage", levels=(1, 2, 3), aliases={"T3": "3"})
SMOKER = ClinicalInput.from_data(yaml.safe_load("{name: smoker, levels: [no, yes]}"), "test")


@pytest.mark.parametrize("typed", [61.5, "61.5", " 61,5 ", "61.5 Years", "6.15e1"])
def test_a_number_as_people_type_it(typed):
    assert AGE.parse(typed) == 61.5


@pytest.mark.parametrize("typed", ["6 months", "sixty", "nan", float("inf"), "1,005", 615, "6_1"])
def test_a_doubtful_number_is_refused(typed):
    with pytest.raises(Refusal, match="age is"):
        AGE.parse(typed)


@pytest.mark.parametrize("typed", ["3", 3.0, " 3.0", "t3"])
def test_a_level_as_people_type_it(typed):
    assert STAGE.parse(typed) == "3"


def test_yes_and_no_in_their_usual_spellings():
    assert [SMOKER.parse(typed) for typed in ("Y", 1, "FALSE", "0")] == ["yes", "yes", "no", "no"]


def test_an_unknown_level_is_refused_with_the_known_ones():
    with pytest.raises(Refusal, match="one of: 1, 2, 3"):
        STAGE.parse("4")


def test_missing_values_may_yet_come_and_conflicting_ones_are_refused():
    assert parse_clinical([STAGE], {"T Stage": "2", "other": "x"}) == {"t_stage": "2"}
    with pytest.raises(Incomplete, match="Age, T stage"):
        parse_clinical([AGE, STAGE], {"age": " "})
    with pytest.raises(Refusal, match="twice"):
        parse_clinical([AGE], {"age": 50, "Age": 60})


def test_levels_are_dummies_unless_ordered():
    ordered = STAGE.model_copy(update={"ordered": True})
    encoded = encode_clinical([AGE, STAGE, ordered], [{"age": 50.0, "t_stage": "3"}])
    assert encoded.tolist() == [[50, 0, 1, 2]]


@pytest.mark.parametrize(
    "settings",
    [
        {"levels": ["a"]},
        {"levels": ["a", "A"]},
        {"levels": ["a", "b"], "unit": "mm"},
        {"levels": ["a", "b"], "aliases": {"c": "d"}},
        {"from_mask": "diameter", "unit": "cm"},
    ],
)
def test_a_contradictory_input_is_refused(settings):
    with pytest.raises(Refusal):
        ClinicalInput.from_data({"name": "x", **settings}, "recipe")
