"""The commands about the service's model versions."""

from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App

from radscore.text import listed, when
from radscore_service.commands.common import HERE, Where, print_table, say, who

if TYPE_CHECKING:
    from radscore.model.estimate import Estimate

models = App(
    name="models", help="Install, shadow, compare, promote and roll back the service's models."
)
_LISTED = 20


@models.default
@models.command(name="list")
def list_models(*, where: Where = HERE) -> None:
    """List the installed versions and their roles."""
    from radscore_service.registry.views import list_versions

    with where.open() as site:
        versions = list_versions(site)
    print_table(
        ("Model", "Version", "Role", "Validated AUC", "Scored", "Installed", "Caution"),
        (
            (
                *(it.name, it.version, it.role),
                "{:.2f} ({:.2f} to {:.2f})".format(it.validation.auc, *it.validation.interval),
                *(it.studies_scored, when(it.installed_at)[:10], "; ".join(it.objections)),
            )
            for it in versions
        ),
    )


@models.command
def install(bundle: Path, /, *, where: Where = HERE) -> None:
    """Check a bundle and copy it in. It scores nothing until it is shadowed or promoted."""
    from radscore_service.registry import versions

    with where.open(create=True) as site:
        row = versions.install(site, who(), bundle)
        against = versions.objections(site, site.bundles.open(row.digest).manifest)
    # With no configuration it is the user's own folder, which the service may not be reading.
    say(f"Installed {row} for the service whose data folder is {site.config.data_dir.absolute()}.")
    say(f"Next: radscore models shadow {row}, or: radscore models promote {row}")
    if against:
        say(f"Promoting it needs --override REASON, since {' and '.join(against)}.")


@models.command
def show(name: str, version: str | None = None, /, *, where: Where = HERE) -> None:
    """Print a version's model card; by default the live one's."""
    from radscore_service.registry.views import card_of

    with where.open() as site:
        say(*card_of(site, name, version).splitlines())


@models.command
def shadow(name: str, version: str, /, *, where: Where = HERE) -> None:
    """Have a version score beside the live one. Its results are recorded, and never sent."""
    from radscore_service.registry import versions

    with where.open() as site:
        count = versions.shadow(site, who(), name, version)
    say(f"{name} {version} is in shadow, and starts with {count} studies that are still kept.")


@models.command
def unshadow(name: str, /, *, where: Where = HERE) -> None:
    """Stop a model's shadow version."""
    from radscore_service.registry import versions

    with where.open() as site:
        versions.stop_shadowing(site, who(), name)
    say(f"No version of {name} is in shadow.")


@models.command
def promote(name: str, version: str, /, *, override: str = "", where: Where = HERE) -> None:
    """Make a version live, for studies that have no report from this model yet.

    Parameters
    ----------
    override
        Why it is to go live despite the caution in 'models list'. It is kept in the audit trail.
    """
    from radscore_service.registry import versions

    with where.open() as site:
        versions.promote(site, who(), name, version, override)
    say(f"{name} {version} is live.")


@models.command
def rollback(name: str, version: str | None = None, /, *, where: Where = HERE) -> None:
    """Return to the version that was live before the last promotion.

    Parameters
    ----------
    version
        The live version. Name it to take the model out of use if none was live before.
    """
    from radscore_service.registry import versions
    from radscore_service.registry.views import studies_on_other_versions

    with where.open() as site:
        previous = versions.roll_back(site, who(), name, version)
        kept = studies_on_other_versions(site, name)
    say(f"{previous} is live again." if previous else f"No version of {name} is live now.")
    for other, studies in kept.items():
        say(f"These studies keep the score of {name} {other}: {' '.join(map(str, studies))}")
    if kept:
        say(f"To change that: radscore jobs {'rescore' if previous else 'withdraw'} STUDY")


@models.command
def drift(name: str, version: str | None = None, /, *, where: Where = HERE) -> None:
    """Compare the newest cases' scores and inputs with the training cohort's."""
    from radscore_service.registry.drift import FEWEST, drift_of

    with where.open() as site:
        shifts = drift_of(site, name, version)
    if max((it.lesions for it in shifts), default=0) < FEWEST:
        say(f"Drift is judged from {FEWEST} scored lesions on, and there are fewer.")
        return
    say(f"{sum(it.drifted for it in shifts)} of {len(shifts)} quantities have drifted.")
    print_table(
        ("Quantity", "Lesions", "Stability index", "Limit", ""),
        (
            (it.name, it.lesions, f"{it.index:.2f}", f"{it.limit:.2f}", "DRIFTED" * it.drifted)
            for it in shifts[:_LISTED]
        ),
    )


@models.command
def outcomes(name: str, file: Path, /, *, outcome: str = "outcome", where: Where = HERE) -> None:
    """Import what turned out to be true, from a table that names patients and studies.

    Parameters
    ----------
    file
        With the columns 'patient id', 'accession number' or 'study date', and the outcome.
    outcome
        The column that holds it.
    """
    from radscore_service.registry.outcomes import import_outcomes

    with where.open() as site:
        count, unmatched = import_outcomes(site, who(), name, file, outcome)
    say(f"Imported the outcomes of {count} studies.")
    if unmatched:
        rows = listed(list(map(str, unmatched)), _LISTED)
        say(f"{len(unmatched)} row(s) match no study, and were passed over: {rows}.")


@models.command
def compare(name: str, /, *, where: Where = HERE) -> None:
    """Compare the live and the shadow version on the studies that both have scored."""
    from radscore_service.registry.outcomes import compare

    with where.open() as site:
        it = compare(site, name)
    say(f"Both scored {len(it.pairs)} studies, and gave {it.same_class} the same class.")
    say(f"{it.with_outcome} have an outcome, of which {it.events} are positive.")
    if it.exported:
        say(f"{it.exported} more do not count: they were exported, and so may have been learned.")
    if it.live_auc and it.shadow_auc and it.difference:
        say(f"AUC of {it.live} (live): {_interval(it.live_auc)}")
        say(f"AUC of {it.shadow} (shadow): {_interval(it.shadow_auc)}")
        say(f"Shadow less live: {_interval(it.difference)}, p = {it.p:.3g} by DeLong's test")


@models.command
def export(name: str, /, *, out: Path, where: Where = HERE) -> None:
    """Write the studies with outcomes as a pseudonymised cohort that 'radscore train' reads.

    Parameters
    ----------
    out
        A new folder.
    """
    from radscore_service.registry.export import COHORT_FILE, export_cohort

    with where.open() as site:
        exported = export_cohort(site, who(), name, out)
    say(*(f"Study {study} is left out. {why}" for study, why in exported.left_out.items()))
    say(f"Wrote {exported.cases} cases to {out / COHORT_FILE}.")


def _interval(estimate: "Estimate") -> str:
    return f"{estimate.value:.3f} (95% CI {estimate.low:.3f} to {estimate.high:.3f})"
