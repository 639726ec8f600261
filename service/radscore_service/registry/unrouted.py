"""What a study that no model takes would need: each route's conditions against what arrived."""

from collections.abc import Iterable, Iterator, Mapping

from radscore.text import listed
from radscore_service.registry.lookup import live_version, models_in_use
from radscore_service.routing import CALLED, CALLING, LABELS, Facts, Route
from radscore_service.site import Site
from radscore_service.studies.views import find_study

_LISTED = 10


def why_not_routed(site: Site, study_id: int) -> list[str]:
    with site.ledger.read() as session:
        facts = find_study(session, study_id).facts
        names = {it.name for it in models_in_use(session) if live_version(session, it.name)}
    reasons = []
    for route in site.config.routes:
        if unmet := list(_unmet(route, facts)):
            reasons.append(f"The route to {route.model} needs {'; and '.join(unmet)}.")
        elif route.model in names:
            reasons.append(f"The route to {route.model} fits it now, so a retry would take it up.")
        else:
            reasons.append(f"The route to {route.model} fits it, but no version of that is live.")
    if names:
        reasons.append(f"A segment that is labelled {_quoted(names, ' or ')} needs no route.")
    return reasons


def _unmet(route: Route, facts: Facts) -> Iterator[str]:
    bare = Route(model=route.model)
    conditions: list[tuple[str, str, Iterable[str], Mapping[str, object]]] = [
        ("the called AE title", CALLED, route.called_ae, {"called_ae": route.called_ae}),
        ("the sender", CALLING, route.calling_ae, {"calling_ae": route.calling_ae}),
        ("a segment", LABELS, route.segments, {"segments": route.segments}),
        *((key, key, it, {"headers": {key: it}}) for key, it in route.headers.items()),
    ]
    for title, fact, patterns, alone in conditions:
        if not bare.model_copy(update=alone).matches(facts):
            found = _quoted(facts.get(fact, ()), ", ") or "none"
            yield f"{title} {_quoted(patterns, ' or ')}, and the study has {found}"


def _quoted(values: Iterable[str], between: str) -> str:
    return listed([f'"{it}"' for it in sorted(values)], _LISTED, between)
