"""How a study can arrive, and what can happen to it afterwards. A story has one and some."""

import time

from sqlalchemy import update

from radscore_service.ledger.tables import Study
from radscore_service.studies.retention import purge
from support.service_cases import MODEL, edited

IMPLICIT = "--propose-implicit"


def in_order(story):
    story.send([*story.images, story.contour()])


def images_ahead(story):
    story.send(story.images)
    story.sleep()
    story.send([story.contour()])


def mask_first(story):
    story.send([story.contour()])
    story.sleep()
    story.send(story.random.sample(story.images, len(story.images)))
    # Once the wait is over, geometry decides on the images so far.
    story.scores += 1


def late_slice(story):
    images = story.images
    story.send([*images[:12], *images[13:], story.contour()])
    if story.random.random() < 0.5:
        story.until(story.reports, "the gap is reported")
    story.send([images[12]])


def late_end_slices(story):
    story.send([*story.images[:-2], story.contour()])
    if story.random.random() < 0.5:
        story.until(story.reports, "the images so far are scored")
    story.send(story.images[-2:])
    story.scores += 2


def stale_references(story):
    mask = story.contour(mask="rtstruct")
    for element in mask.iterall():
        if element.keyword == "ReferencedSOPInstanceUID" and element.value != story.uid:
            element.value += ".9"
    story.send([*story.images, mask])


def mask_alone(story):
    story.archive(story.images)
    story.send([story.contour()])
    story.see_report()


def short_of_the_archives_count(story):
    story.archive(story.images)
    story.send([*story.images[:-2], story.contour()])
    story.scores += 1
    story.see_report()


def wrong_label_first(story):
    story.contours.append(story.draw(segments=["Oedema"]))
    story.scored = False
    story.send([*story.images, *story.contours])
    story.see_report()
    corrected(story)


def corrected(story):
    story.send([story.contour(reading=len(story.contours) + 1)])
    story.scored = True
    story.scores += 1


def reverted(story):
    before = story.drawing
    corrected(story)
    story.pause()
    story.send([story.contour(**before)])
    story.scores += 1


def older_mask_late(story):
    story.contours.insert(0, story.draw(hour=0.5 - len(story.contours) / 100, reading=50))
    story.send(story.contours[:1])


def sent_again(story):
    story.send([*story.images, *story.contours])
    story.send([*story.contours, *story.images], IMPLICIT)


def own_reports_return(story):
    story.see_report()
    story.until(lambda: story.send(story.reports()) or True, "its reports are read")


def tie(story):
    corrected(story)
    _person_chooses(story, story.draw(hour=story.hour, reading=60))


def second_author(story):
    mine, theirs = story.contour(reading=70 + len(story.contours)), story.draw(reading=61)
    for mask, author in ((mine, "One^Reader"), (theirs, "Other^Reader")):
        mask.ContentCreatorName = mask.OperatorsName = author
    story.send([mine])
    story.scores += 1
    _person_chooses(story, theirs)


def _person_chooses(story, rival):
    story.contours.append(rival)
    story.scored = False
    story.send([rival])
    story.pause()
    story.ruled_out.append(story.contours.pop().SOPInstanceUID)
    story.command("jobs", "ignore", *story.ruled_out)
    story.scored = True
    story.scores += 1


def lesion_deleted(story):
    story.contours.append(story.draw(segments=["Oedema"]))
    story.scored = False
    story.send(story.contours[-1:])


def made_unfit(story):
    mask = story.draw(mask="rtstruct")
    lesion = mask.ROIContourSequence[0]
    lesion.ContourSequence = lesion.ContourSequence[:1]
    story.contours.append(mask)
    story.scored = False
    story.send([mask])


def clinical_values(story):
    for _ in range(2):
        story.stage = story.random.choice([it for it in ("T1", "T4", None) if it != story.stage])
        story.command("clinical", "set", f"t_stage={story.stage or ''}")
        story.scores += 1
        story.pause()


def withdrawn(story):
    story.command("jobs", "withdraw", "--reason=Wrong side")
    story.instead = "withdrew the score: Wrong side."


def rescored(story):
    withdrawn(story)
    story.see_report()
    with story.soak.troubles.promotions:
        story.command("jobs", "rescore", f"--model={MODEL}")
        story.instead, story.version = None, story.soak.troubles.live_version
    story.scores += 1


def resent(story):
    story.see_report()
    story.command("jobs", "resend")


def another_patient(story):
    story.former_ids.add(story.patient_id)
    story.patient_id += "-RIGHT"
    story.images = edited(story.images, PatientID=story.patient_id)
    story.contours = edited(story.contours, PatientID=story.patient_id)
    story.send([*story.images, *story.contours])
    story.stage = story.instead = story.version = None
    _confirm(story)


def renamed(story):
    story.name += "^Right"
    story.images[:3] = edited(story.images[:3], PatientName=story.name)
    story.send(story.images[:3])
    _confirm(story)


def _confirm(story):
    story.sleep()
    view = story.view()
    assert view.held, "a changed identity does not hold the study"
    right = (story.patient_id, story.name)
    story.command(
        "jobs",
        "confirm",
        next(it.id for it in view.identities if (it.patient_id, it.name) == right),
    )
    story.scores += 1


def never_confirmed(story):
    story.see_report()
    story.send(edited([*story.images, story.draw(reading=80)], PatientID="SOMEBODY-ELSE"))


def retired(story):
    """Its pixels go. The score stands, and a new contour needs them back."""
    story.see_report()
    story.until(lambda: _age(story), "its images are deleted")
    story.send(story.contours[-1:], IMPLICIT)
    story.pause()
    corrected(story)
    story.sleep()
    story.send(story.images)
    story.scores += 1


def _age(story):
    site, long_ago = story.soak.site, time.time() - 100 * 86400
    with story.soak.troubles.ledger_writable:
        with site.ledger.begin() as session:
            aged = {"changed_at": long_ago, "last_image_at": long_ago}
            session.execute(update(Study).filter_by(uid=story.uid).values(aged))
        purge(site)
    return story.view().images_deleted_at


def images_alone(story):
    story.has_a_report = False
    story.send(story.images)


OPENINGS = (
    *(in_order, images_ahead, mask_first, late_slice, late_end_slices, stale_references),
    *(mask_alone, short_of_the_archives_count, wrong_label_first),
)
TURNS = (
    *(corrected, reverted, older_mask_late, sent_again, own_reports_return, tie, second_author),
    *(clinical_values, rescored, resent, another_patient, renamed, retired),
)
# Each leaves the study without a score, or held.
ENDINGS = (lesion_deleted, made_unfit, withdrawn, never_confirmed)


def plot_of(story, more_turns):
    """Consecutive stories cover every step before any is repeated."""
    number = story.number
    if number % 50 == len(TURNS):
        return [images_alone]
    turns = [TURNS[number % len(TURNS)]]
    others = [it for it in TURNS if it not in turns]
    turns += story.random.sample(others, story.random.randint(0, more_turns))
    ending = [ENDINGS[number // 3 % len(ENDINGS)]] * (number % 3 == 0)
    return [OPENINGS[number % len(OPENINGS)], *turns, *ending]
