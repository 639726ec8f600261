"""Whose a study is. Objects that disagree about that hold it until a person decides."""

from radscore_service.ledger.state import Standing
from radscore_service.ledger.tables import Chain, Identity, Study

# Patient ID, its issuer, birth date and name.
Claim = tuple[str, str, str, str]
IN_USE = (Standing.ACCEPTED, Standing.RENAMED)
HELD_REASON = (
    "Objects of this study disagree about who the patient is. Nothing is scored or sent until a "
    "person confirms the identity."
)


def find_or_add(study: Study, claim: Claim) -> Identity:
    for known in study.identities:
        if (known.patient_id, known.issuer, known.birth_date, known.name) == claim:
            return known
    new = Identity(patient_id=claim[0], issuer=claim[1], birth_date=claim[2], name=claim[3])
    fits = all(_standing(new, it) == Standing.ACCEPTED for it in _with(study, Standing.ACCEPTED))
    new.standing = Standing.ACCEPTED if fits else Standing.DISPUTED
    study.identities.append(new)
    _follow(study)
    return new


def note_new_object(study: Study, identity: Identity) -> None:
    """A corrected contour must not be lost because its tool still has the old identity."""
    if identity.standing == Standing.REJECTED:
        identity.standing = Standing.DISPUTED
        _follow(study)


def confirm(study: Study, chosen: Identity) -> None:
    settled = [chosen]
    chosen.standing = Standing.ACCEPTED
    # Newest first: where the chosen one leaves a part blank, the latest word on it counts.
    for other in reversed(study.identities):
        if other is not chosen:
            standings = {_standing(other, it) for it in settled}
            order = (Standing.REJECTED, Standing.RENAMED, Standing.ACCEPTED)
            other.standing = next(it for it in order if it in standings)
            settled += [other] * (other.standing == Standing.ACCEPTED)
    _follow(study)


def current(study: Study) -> Identity:
    """The accepted identity that says most."""
    accepted = _with(study, Standing.ACCEPTED)
    return max(accepted, key=lambda it: (bool(it.name), bool(it.issuer), bool(it.birth_date)))


def same_record(first: Identity, second: Identity) -> bool:
    """Whether a PACS files the two under one patient."""
    return first.patient_id == second.patient_id and _agree(first.issuer, second.issuer)


def is_current(chain: Chain) -> bool:
    """Whether the study is still taken to be of the chain's patient."""
    return same_record(chain.identity, current(chain.study))


def _standing(identity: Identity, accepted: Identity) -> Standing:
    if not (same_record(identity, accepted) and _agree(identity.birth_date, accepted.birth_date)):
        return Standing.REJECTED
    same_name = _agree(identity.name.casefold(), accepted.name.casefold())
    return Standing.ACCEPTED if same_name else Standing.RENAMED


def _agree(first: str, second: str) -> bool:
    return first == second or not (first and second)


def _with(study: Study, standing: Standing) -> list[Identity]:
    return [it for it in study.identities if it.standing == standing]


def _follow(study: Study) -> None:
    patient = current(study)
    study.patient_id, study.patient_name = patient.patient_id, patient.name
    study.held = bool(_with(study, Standing.DISPUTED))
