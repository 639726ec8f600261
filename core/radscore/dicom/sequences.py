"""Names the sequence of each stack, by the built-in rules and the site's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from radscore.dicom.facts import facts_of, seconds_between, started
from radscore.dicom.rules import ContrastRule, Fact, FatRule, NameRule, SequenceRules, default_rules
from radscore.dicom.stack import Stack

UNSTATED = "-UNSTATED"
# A model trained where headers are silent about contrast also takes what is known to have none.
_WITHOUT_CONTRAST = {"T1-UNSTATED": "T1", "T1FS-UNSTATED": "T1FS", "CT-UNSTATED": "CT-PLAIN"}


def satisfies(found: str | None, wanted: str) -> bool:
    return found is not None and found in (wanted.upper(), _WITHOUT_CONTRAST.get(wanted.upper()))


def identify(stacks: Sequence[Stack], site: SequenceRules | None = None) -> list[Stack]:
    """Takes all stacks of a study, since one may show that another came before the contrast."""
    rules = default_rules()
    if site:
        merged = {name: (*own, *getattr(rules, name)) for name, own in site}
        rules = rules.model_copy(update=merged)
    facts = {stack: facts_of(stack) for stack in stacks}
    contrast = {stack: _decide(rules.contrast, facts[stack]) for stack in stacks}
    recorded = [it for it in stacks if contrast[it][0] is True and facts[it]["contrast_agent"]]
    named = []
    for stack in stacks:
        if contrast[stack][0] is None and _precedes(stack, stacks, recorded, contrast):
            enhanced: _Decision = False, ["acquired before the first series that records contrast"]
        else:
            enhanced = contrast[stack]
        sequence, evidence = _name(rules, facts[stack], enhanced)
        liked = (n for n, it in enumerate(rules.prefer) if it.evidence(facts[stack]) is not None)
        why = ", ".join(dict.fromkeys(evidence))
        named.append(replace(stack, sequence=sequence, why=why, preference=next(liked, None)))
    return named


_Decision = tuple[str | bool | None, list[str]]


def _decide(
    rules: Sequence[NameRule | FatRule | ContrastRule], facts: Mapping[str, Fact]
) -> _Decision:
    for rule in rules:
        if (evidence := rule.evidence(facts)) is not None:
            return rule.answer, evidence
    return None, []


def _precedes(
    stack: Stack,
    stacks: Sequence[Stack],
    recorded: Sequence[Stack],
    contrast: Mapping[Stack, _Decision],
) -> bool:
    """Whether the scanner records contrast in this study, and did so only after this stack."""
    if not recorded or "ORIGINAL" not in stack.first.words("ImageType"):
        return False
    own = started(stack)
    others = [started(it) for it in stacks if contrast[it][0] is True]
    return own is not None and all(it is not None and seconds_between(own, it) > 0 for it in others)


def _name(
    rules: SequenceRules, facts: Mapping[str, Fact], contrast: _Decision
) -> tuple[str | None, list[str]]:
    name, evidence = _decide(rules.sequence, facts)
    if name:
        return str(name), evidence
    enhanced, on_contrast = contrast
    stated = isinstance(enhanced, bool)
    on_contrast = on_contrast or ["nothing says whether contrast was given"]
    if facts["modality"] == "CT":
        if enhanced is False:
            return "CT-PLAIN", on_contrast
        phase, evidence = _decide(rules.ct_phase, facts)
        if phase:
            return f"CT-{phase}", evidence
        return "CT-CONTRAST" if stated else f"CT{UNSTATED}", on_contrast
    weighting, evidence = _decide(rules.weighting, facts)
    if weighting is None:
        return None, ["no rule matches its description or parameters"]
    if weighting not in ("T1", "T2", "PD"):
        return str(weighting), evidence
    suppressed, on_fat = _decide(rules.fat_suppressed, facts)
    fat = "FS" if suppressed else ""
    if weighting != "T1":
        return f"{weighting}{fat}", evidence + on_fat
    name = f"T1{'C' if enhanced is True else ''}{fat}{'' if stated else UNSTATED}"
    return name, evidence + on_fat + on_contrast
