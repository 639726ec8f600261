"""The commands about studies that the service received."""

from typing import TYPE_CHECKING

from cyclopts import App

from radscore.errors import WrongUsage
from radscore.text import when
from radscore_service.commands.common import HERE, Where, print_table, say, say_taken_up, who

if TYPE_CHECKING:
    from radscore_service.studies.views import ChainView, StudyView

jobs = App(
    name="jobs",
    help="List the studies that arrived, see why one has no report, and act on it.\n\n"
    "STUDY is the number in the first column of 'radscore jobs list', and never a patient's ID.",
)


@jobs.default
@jobs.command(name="list")
def list_jobs(
    *, search: str = "", state: str | None = None, last: int = 50, where: Where = HERE
) -> None:
    """List the studies that changed last, and what became of each.

    Parameters
    ----------
    search
        Part of a patient's ID or name, or of an accession number.
    state
        Only those in this state, such as waiting, held or failed.
    last
        How many studies.
    """
    from radscore_service.studies.worklist import STATES, worklist

    if state and state not in STATES:
        raise WrongUsage(f"--state is one of: {', '.join(STATES)}.")
    with where.open() as site:
        lines = worklist(site, search, state, last)
    print_table(
        ("Study", "Patient", "Accession", "Changed", "Model", "State", "Unsent", "Detail"),
        (
            (
                *(it.study_id, it.patient_id, it.accession, when(it.changed_at)[:-3]),
                *(it.model, it.state, it.undelivered or "", it.summary),
            )
            for it in lines
        ),
    )


@jobs.command
def explain(study: int, /, *, where: Where = HERE) -> None:
    """Show what arrived for a study, what it was taken for, what is awaited and what was sent."""
    from radscore_service.registry.unrouted import why_not_routed
    from radscore_service.studies.views import study_view
    from radscore_service.studies.worklist import NO_ROUTE

    with where.open() as site:
        view = study_view(site, study)
        unrouted = [] if view.chains else ["", NO_ROUTE, *why_not_routed(site, study)]
    say(f"Study {view.id}: {view.patient_name} ({view.patient_id}), {view.description}")
    say(f"Accession number {view.accession or 'none'}, date {view.date}, UID {view.uid}")
    _explain_arrivals(view)
    for chain in view.chains:
        _explain_chain(chain)
    say(*unrouted)
    say(
        "", "History", *(f"  {when(it.at)} {it.who} {it.action} {it.detail}" for it in view.history)
    )


@jobs.command
def retry(study: int, /, *, where: Where = HERE) -> None:
    """Route, fetch, score and deliver a study again now, with the model versions that it has."""
    from radscore_service.studies import actions

    with where.open() as site:
        actions.retry(site, who(), study)
    say_taken_up(study)


@jobs.command
def rescore(study: int, /, *, model: str | None = None, where: Where = HERE) -> None:
    """Score a study with the version that is live now. This also lifts a withdrawal.

    Parameters
    ----------
    model
        Only with the model of this name.
    """
    from radscore_service.studies import actions

    with where.open() as site:
        actions.rescore(site, who(), study, model)
    say_taken_up(study)


@jobs.command
def withdraw(study: int, /, *, reason: str, model: str | None = None, where: Where = HERE) -> None:
    """Send a report that withdraws a study's score.

    Parameters
    ----------
    reason
        What the report is to say.
    model
        Only the score of the model of this name.
    """
    from radscore_service.studies import actions

    with where.open() as site:
        actions.withdraw(site, who(), study, reason, model)
    say_taken_up(study)


@jobs.command
def resend(study: int, /, *, to: str | None = None, where: Where = HERE) -> None:
    """Send a study's reports again, unchanged.

    Parameters
    ----------
    to
        A destination's name; by default, those that they went to.
    """
    from radscore_service.studies import actions

    with where.open() as site:
        actions.resend(site, who(), study, to)
    say_taken_up(study)


@jobs.command
def confirm(study: int, identity: int, /, *, where: Where = HERE) -> None:
    """Say which of a held study's identities is right, by the number that 'explain' gives it."""
    from radscore_service.studies import actions

    with where.open() as site:
        actions.confirm_identity(site, who(), study, identity)
    say_taken_up(study)


@jobs.command
def ignore(study: int, /, *uids: str, where: Where = HERE) -> None:
    """Rule out series or contour files by their UIDs. With no UID, all count again."""
    from radscore_service.studies import actions

    with where.open() as site:
        actions.set_ignored(site, who(), study, uids)
    say_taken_up(study)


@jobs.command
def abandon(destination: str, /, *, where: Where = HERE) -> None:
    """Give up the deliveries that wait for a destination that is no longer configured."""
    from radscore_service.studies import actions

    with where.open() as site:
        say(f"Gave up {actions.abandon(site, who(), destination)} deliveries.")


def _explain_arrivals(view: "StudyView") -> None:
    if len({it.standing for it in view.identities}) > 1:
        say("", "Identities")
        for it in view.identities:
            parts = (it.name, f"ID {it.patient_id}", it.issuer, it.birth_date)
            say(f"  {it.id}: {', '.join(filter(None, parts))} ({it.standing})")
    say("", "Arrived")
    for series in view.series:
        title = f'{series.modality} series {series.number} "{series.description}"'
        uids = series.contours or [series.uid]
        listed = ", ".join(uid + " (ruled out)" * (uid in view.ignored) for uid in uids)
        say(f"  {title}: {series.objects} object(s) from {series.sender}, {listed}")
    if view.images_deleted_at:
        say(f"  The images were deleted on {when(view.images_deleted_at)}.")
    say(*(f"  Still to {errand}" for errand in view.errands))


def _explain_chain(chain: "ChainView") -> None:
    title = f"{chain.model} {chain.version}{' (shadow)' * chain.shadow} for {chain.patient_id}"
    say("", f"{title}: {chain.state}. {chain.reason}")
    if chain.due_at:
        say(f"  It is looked at again at {when(chain.due_at)}.")
    for stack in chain.survey.get("stacks", ()):
        used = ", and used" * bool(stack["used_as"])
        say(f"  {stack['name']} was taken for {stack['taken_for']}{used}: {stack['why']}")
    for file in chain.survey.get("contours", ()):
        labels = (f'"{it["label"]}"{" (used)" * it["used"]}' for it in file["segments"])
        older = ", and was saved before the one in use" * file.get("older", False)
        say(f"  {file['name']} has {', '.join(labels) or 'no segment'}{older}")
    say(*(f"  {reason}" for reason in chain.survey.get("set_aside", ())))
    for given in chain.inputs:
        if given.source:
            say(f"  {given.name}: {given.value or ''} ({given.source})")
    if chain.shadow:
        say(*(f"  {result['summary']}" for result in chain.results))
    for report in chain.reports:
        say(f"  Report {report.number}, {when(report.created_at)}: {report.summary}")
        for it in report.deliveries:
            fate = f"waits after {it.attempts} attempt(s). {it.error}"
            fate = f"delivered {when(it.delivered_at)}" if it.delivered_at else fate
            say(f"    {it.kind} to {it.destination}: {fate}")
