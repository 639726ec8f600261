"""Recipes and sequence rules as people write them, and as nobody should."""

import copy
import os
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from radscore.dicom.rules import Conditions, SequenceRules, default_rules
from radscore.errors import Refusal
from radscore.model.recipe import BUILT_IN, Recipe, load_recipe
from radscore.pipeline.features import feature_columns
from radscore.schema import read_yaml

EFFORT = int(os.environ.get("RADSCORE_FUZZ_EFFORT", 1))
RECIPES = [read_yaml(path) for path in sorted(BUILT_IN.glob("*.yaml"))]
WORDS = st.sampled_from(
    ["step", "n4", "register", "to", "t1c", "min", "is", "unless", "*", "", "\ud800"]
)
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=5), WORDS, st.dates()
)
VALUES = st.recursive(
    SCALARS | st.binary(max_size=2),
    lambda it: st.lists(it, max_size=3) | st.dictionaries(WORDS | st.integers(), it, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    def write(text):
        path.write_text(text)
        return path

    path = tmp_path_factory.mktemp("yaml") / "file.yaml"
    return write


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


@settings(max_examples=200 * EFFORT)
@given(st.sampled_from(RECIPES), st.integers(0, 10_000), VALUES)
def test_any_value_anywhere_gives_a_recipe_that_can_be_stored_or_a_refusal(data, place, value):
    data = copy.deepcopy({key: it for key, it in data.items() if key != "training"})
    found = list(places(data))
    owner, key = found[place % len(found)]
    owner[key] = value
    try:
        recipe = Recipe.from_data(data, "recipe")
        assert feature_columns(recipe.imaging)
    except Refusal:
        return
    assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


@settings(max_examples=200 * EFFORT)
@given(
    st.sampled_from(list(Conditions.model_fields)),
    VALUES,
    st.text(max_size=8) | st.floats() | st.none(),
)
def test_any_rule_is_refused_or_can_be_tried(name, value, fact):
    try:
        (rule,) = SequenceRules.from_data({"prefer": [{name: value}]}, "rules").prefer
    except Refusal:
        return
    facts = dict.fromkeys(set(Conditions.model_fields) - {"unless"}, fact)
    assert name == "unless" or rule.evidence(facts) != []


@settings(max_examples=100 * EFFORT)
@given(st.text(min_size=1, max_size=20).filter(lambda it: "*" not in it))
def test_a_description_used_as_a_phrase_matches_itself(description):
    try:
        (rule,) = SequenceRules.from_data({"prefer": [{"description": description}]}, "").prefer
    except Refusal:
        assert not any(letter.isalnum() for letter in description.casefold())
    else:
        assert rule.evidence({"description": description})


TOKENS = """a : - [ ] { } , &x *x << ? | > ' " # --- 1 0x 1e999 2020-13-45 2020-01-01 ~ = !!int
!!bool !!float !!timestamp !!binary !!set !!omap !!pairs !!map !!python/name:os.sep
"\\U99999999" %YAML"""


@settings(max_examples=300 * EFFORT)
@given(st.lists(st.sampled_from([*TOKENS.split(), "\t", "\n", "\n  ", "a:", "<<:"]), max_size=12))
def test_any_text_is_read_or_refused_in_one_line(file, tokens):
    path, message = file(" ".join(tokens)), "read"
    try:
        read_yaml(path)
    except Refusal as refusal:
        message = str(refusal)
    assert re.fullmatch(r"read|.*file\.yaml is not valid YAML: .+", message)


def multiplied(first, each):
    lines = (f"a{n + 1}: &a{n + 1} " + each.format(", ".join([f"*a{n}"] * 9)) for n in range(20))
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (multiplied("[x]", "[{}]"), "over 20,000 values"),
        (multiplied("{k: v}", "{{<<: [{}]}}"), "over 20,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "over 20,000 values"),
        ("[" + "1," * 400_000 + "]", "over 20,000 values"),
        ("training: &a {again: *a}", "inside its own anchor"),
        ("[" * 2000, "nested over 30"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
            "nested over",
        ),
        ("#" * 1_000_001, "over the limit of 1,000,000 bytes"),
        ("name: a\nname: b", "'name' is given twice .* line 2"),
        ("", "expected settings"),
    ],
    ids=lambda it: it[:12],
)
def test_a_runaway_or_doubtful_file_is_refused(file, text, cause):
    with pytest.raises(Refusal, match=cause):
        load_recipe(file(text))


def test_anchors_and_merges_work_and_numbers_mean_what_they_seem_to(file):
    text = "a: {b: &b {<<: {x: 1, y: 1}, y: 2}}\nc: {<<: *b}\nd: [060, 2:30, 0.5, 0, -10]"
    assert read_yaml(file(text)) == yaml.safe_load(text) | {"d": ["060", "2:30", 0.5, 0, -10]}
    (rule,) = SequenceRules.from_yaml(file("prefer: [{te: {min: 060}, station: 2}]")).prefer
    assert (rule.te.min, rule.station) == (60, ("2",))
    assert default_rules().weighting


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("station: ", "'station' has no value"),
        ("station: []", "'station' has no value"),
        ("te: {}", "'te' has no value"),
        ("te: {min: 9, max: 1}", "min is above max"),
        ("protocol: '-'", "a phrase needs a word"),
    ],
)
def test_a_condition_that_tests_nothing_is_refused(file, condition, message):
    with pytest.raises(Refusal, match=message):
        SequenceRules.from_yaml(file(f"prefer: [{{description: repeat, {condition}}}]"))


def test_the_examples_in_the_docs_are_valid(file):
    docs = Path(__file__).parents[2] / "docs"
    recipe, rules = (
        re.findall(r"```yaml\n(.*?)```", (docs / page).read_text(), re.DOTALL)[0]
        for page in ("recipes.md", "dicom.md")
    )
    assert "adc_rim_original_glcm_Contrast" in feature_columns(load_recipe(file(recipe)).imaging)
    assert SequenceRules.from_yaml(file(rules)).prefer


def test_one_segment_needs_no_brackets_and_a_number_no_quotation_marks(file):
    regions = "{a: {segments: GTV}, b: {segments: [2, oedema]}, c: {segments: 3}}"
    imaging = load_recipe(file(f"name: r\nimaging: {{regions: {regions}}}")).imaging
    assert [it.segments for it in imaging.regions.values()] == [("GTV",), ("2", "oedema"), ("3",)]


@pytest.mark.parametrize(
    ("imaging", "message"),
    [
        ("{step: []}", "imaging.step: unknown setting"),
        ("{steps: [{step: n3}]}", "'n3' .* does not match .* 'n4'"),
        ("{steps: [n4]}", "imaging.steps.0: expected settings"),
        ("{steps: [{step: resample, spacing: 2}]}", "spacing: unknown setting"),
        ("{steps: [{step: resample, spacing_mm: 0,5}]}", "spacing_mm: .* 0.1"),
        ("{steps: [{step: clip, percentiles: [99, 1]}]}", "lower value first"),
        ("{steps: [{step: register, to: t1}]}", "registered to 't1'"),
        ("{images: {a: {}, b: {}}}", "must name its sequence"),
        ("{images: {T1_c: {}}}", "T1_c.*lower-case letters"),
        ("{regions: {a: {optional: true}}}", "first region is the lesion"),
        ("{regions: {a: {drawn_on: t2}}}", "unknown image 't2'"),
        ("{regions: {a: {}, b: {around: a}}}", "needs both"),
        ("{regions: {a: {}, b: {}}}", "must name its segments"),
        ("{features: {setting: {binwidth: 5}}}", "binwidth"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(file, imaging, message):
    with pytest.raises(Refusal, match=message):
        feature_columns(load_recipe(file(f"name: r\nimaging: {imaging}")).imaging)
