"""The ledger's tables. A change here needs a migration. Times are seconds since the epoch."""

import time
import zlib
from typing import Annotated, Any

from sqlalchemy import JSON, ForeignKey, Index, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from radscore_service.ledger.state import Role, Standing, State

Key = Annotated[int, mapped_column(primary_key=True)]
Text = Annotated[str, mapped_column(default="")]
Count = Annotated[int, mapped_column(default=0)]
Flag = Annotated[bool, mapped_column(default=False)]
Now = Annotated[float, mapped_column(default=time.time)]
StudyId = Annotated[int, mapped_column(ForeignKey("studies.id"))]


class Base(DeclarativeBase):
    # SQLite can alter only constraints that have names.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


class Study(Base):
    __tablename__ = "studies"
    __table_args__ = (
        Index(None, "purged_at", "changed_at"),
        # A search reads this alone.
        Index("ix_studies_worklist", "changed_at", "patient_id", "patient_name", "accession"),
    )

    id: Mapped[Key]
    uid: Mapped[str] = mapped_column(unique=True)
    # These two follow the accepted identity.
    patient_id: Mapped[Text] = mapped_column(index=True)
    patient_name: Mapped[Text]
    accession: Mapped[Text] = mapped_column(index=True)
    # As YYYYMMDD.
    date: Mapped[Text]
    description: Mapped[Text]
    # What routes are matched against.
    facts: Mapped[dict[str, list[str]]] = mapped_column(JSON, default=dict)
    # The series and contour files that a person has ruled out, by UID.
    ignored: Mapped[list[str]] = mapped_column(JSON, default=list)
    # An identity awaits a person's word. Nothing is scored or sent meanwhile.
    held: Mapped[Flag]
    has_contour: Mapped[Flag]
    # Counts changes, so that a job can tell whether its inputs are still current.
    revision: Mapped[Count]
    changed_at: Mapped[Now]
    last_image_at: Mapped[float] = mapped_column(default=0.0)
    # When retention deleted its images. Cleared by whatever arrives after that.
    purged_at: Mapped[float | None]
    identities: Mapped[list["Identity"]] = relationship(order_by="Identity.id")
    series: Mapped[list["Series"]] = relationship(order_by="Series.id")
    chains: Mapped[list["Chain"]] = relationship(back_populates="study", order_by="Chain.id")
    errands: Mapped[list["Errand"]] = relationship(back_populates="study")


class Identity(Base):
    """Who some of a study's objects say that the patient is."""

    __tablename__ = "identities"

    id: Mapped[Key]
    study_id: Mapped[StudyId] = mapped_column(index=True)
    patient_id: Mapped[str]
    issuer: Mapped[str]
    birth_date: Mapped[str]
    # Empty for contours: their tools respell names.
    name: Mapped[str]
    standing: Mapped[str] = mapped_column(default=Standing.ACCEPTED)


class Series(Base):
    __tablename__ = "series"
    __table_args__ = (UniqueConstraint("study_id", "uid"),)

    id: Mapped[Key]
    study_id: Mapped[StudyId]
    uid: Mapped[str]
    number: Mapped[Text]
    modality: Mapped[Text]
    description: Mapped[Text]
    sender: Mapped[Text]
    # How many images the archive has, for as long as they could not be fetched.
    expected: Mapped[Count]


class Received(Base):
    __tablename__ = "received"
    __table_args__ = (UniqueConstraint("study_id", "digest"),)

    id: Mapped[Key]
    study_id: Mapped[StudyId]
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))
    identity_id: Mapped[int] = mapped_column(ForeignKey("identities.id"))
    sop_instance_uid: Mapped[str]
    is_contour: Mapped[bool]
    # Its name in the spool; None once retention has deleted it.
    file: Mapped[str | None]
    digest: Mapped[str]
    received_at: Mapped[float]


class ModelVersion(Base):
    __tablename__ = "model_versions"
    __table_args__ = (UniqueConstraint("name", "version"),)

    id: Mapped[Key]
    name: Mapped[str]
    version: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str] = mapped_column(default=Role.INSTALLED)
    # What was live before it, which a rollback returns to.
    previous_id: Mapped[int | None] = mapped_column(ForeignKey("model_versions.id"))
    # It is the version that 'serve --model' last named.
    configured: Mapped[Flag]
    installed_at: Mapped[Now]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Chain(Base):
    """What one model has said about one patient's study, and what it has yet to do."""

    __tablename__ = "chains"
    __table_args__ = (
        Index(None, "urgent", "due_at"),
        # Counting and filtering by state read these alone, since the rows are wide.
        Index(None, "state", "shadow", "model_id"),
        Index(None, "study_id", "shadow", "state"),
    )

    id: Mapped[Key]
    study_id: Mapped[StudyId]
    identity_id: Mapped[int] = mapped_column(ForeignKey("identities.id"))
    model_id: Mapped[int] = mapped_column(ForeignKey("model_versions.id"), index=True)
    # A shadow chain has results and no reports.
    shadow: Mapped[Flag]
    series_uid: Mapped[str]
    # The names that its route gave; with none, every destination.
    destinations: Mapped[list[str]] = mapped_column(JSON, default=list)
    state: Mapped[str] = mapped_column(default=State.RECEIVING)
    reason: Mapped[Text]
    # When to look at the study again; never, until something changes, if None.
    due_at: Mapped[float | None]
    # Somebody waits for it: it is live, and has a contour.
    urgent: Mapped[Flag]
    picture_due_at: Mapped[float | None] = mapped_column(index=True)
    failures: Mapped[Count]
    # Why a person withdrew the score. It holds until a person asks for a rescore.
    withdrawal: Mapped[Text]
    # Names all that the head rests on besides the images, which retention deletes.
    basis: Mapped[Text]
    # Each lesion's outcome, as last concluded.
    results: Mapped[list[dict[str, Any]]] = mapped_column(JSON, default=list, deferred=True)
    # The scored lesions' features, row by row, as little-endian doubles.
    features: Mapped[bytes] = mapped_column(default=b"", deferred=True)
    # What each series and segment was taken for.
    survey: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict, deferred=True)
    study: Mapped[Study] = relationship(back_populates="chains")
    identity: Mapped[Identity] = relationship()
    model: Mapped[ModelVersion] = relationship()
    reports: Mapped[list["Report"]] = relationship(back_populates="chain", order_by="Report.number")


class Report(Base):
    __tablename__ = "reports"
    __table_args__ = (UniqueConstraint("chain_id", "number"),)

    id: Mapped[Key]
    chain_id: Mapped[int] = mapped_column(ForeignKey("chains.id"))
    model_id: Mapped[int] = mapped_column(ForeignKey("model_versions.id"))
    number: Mapped[int]
    inputs: Mapped[str]
    state: Mapped[str]
    summary: Mapped[str]
    # The reason that it was told to give, where it did not look at the images.
    refusal: Mapped[str | None]
    created_at: Mapped[Now]
    chain: Mapped[Chain] = relationship(back_populates="reports")
    model: Mapped[ModelVersion] = relationship()
    documents: Mapped[list["Document"]] = relationship(
        back_populates="report", order_by="Document.id"
    )

    @property
    def scored(self) -> bool:
        return self.state in (State.SCORED, State.IMAGING_ONLY)

    def document(self, kind: str) -> "Document | None":
        return next((it for it in self.documents if it.kind == kind), None)


class Document(Base):
    __tablename__ = "documents"
    __table_args__ = (UniqueConstraint("report_id", "kind"),)

    id: Mapped[Key]
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"))
    kind: Mapped[str]
    sop_instance_uid: Mapped[str]
    # Empty once retention has deleted a picture.
    compressed: Mapped[bytes] = mapped_column(deferred=True)
    report: Mapped[Report] = relationship(back_populates="documents")
    deliveries: Mapped[list["Delivery"]] = relationship(
        back_populates="document", order_by="Delivery.id"
    )

    @property
    def content(self) -> bytes:
        """The DICOM file."""
        return self.compressed and zlib.decompress(self.compressed)


class Delivery(Base):
    """A row of the outbox."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "delivered_at", "destination", "due_at"),)

    id: Mapped[Key]
    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id"), index=True)
    destination: Mapped[str]
    created_at: Mapped[Now]
    due_at: Mapped[Now]
    attempts: Mapped[Count]
    error: Mapped[Text]
    delivered_at: Mapped[float | None]
    document: Mapped[Document] = relationship(back_populates="deliveries")


class Errand(Base):
    """Something to ask of another node for a study, until it is done."""

    __tablename__ = "errands"
    __table_args__ = (UniqueConstraint("study_id", "purpose"),)

    id: Mapped[Key]
    study_id: Mapped[StudyId]
    purpose: Mapped[str]
    # None when there is nothing left to do.
    due_at: Mapped[float | None] = mapped_column(index=True)
    attempts: Mapped[Count]
    error: Mapped[Text]
    # The last received object that has been forwarded.
    forwarded_id: Mapped[Count]
    study: Mapped[Study] = relationship(back_populates="errands")


class ClinicalEntry(Base):
    """A value for a patient's study, which need not have arrived. The newest entry counts."""

    __tablename__ = "clinical_entries"

    id: Mapped[Key]
    patient_id: Mapped[str] = mapped_column(index=True)
    # At least one of these three names the study, and all that are given must fit it.
    study_uid: Mapped[Text]
    accession: Mapped[Text]
    study_date: Mapped[Text]
    name: Mapped[str]
    # Empty where a person cleared it.
    value: Mapped[str]
    unit: Mapped[Text]
    source: Mapped[str]
    entered_at: Mapped[Now]


class KnownOutcome(Base):
    """What turned out to be true of what a model predicts."""

    __tablename__ = "outcomes"
    __table_args__ = (UniqueConstraint("model_name", "identity_id"),)

    id: Mapped[Key]
    model_name: Mapped[str]
    # The patient and study.
    identity_id: Mapped[int] = mapped_column(ForeignKey("identities.id"))
    positive: Mapped[bool]
    # When it first left for training. A version that was installed later may have learned it.
    exported_at: Mapped[float | None]


class AuditEntry(Base):
    __tablename__ = "audit"

    id: Mapped[Key]
    at: Mapped[Now]
    who: Mapped[str]
    action: Mapped[str]
    detail: Mapped[Text]
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id"), index=True)


class User(Base):
    """Never deleted, so that a name in the audit trail always means one person."""

    __tablename__ = "users"

    id: Mapped[Key]
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password_hash: Mapped[str]
    # Set while the password is a one-time one, which serves only to choose another.
    temporary_until: Mapped[float | None]
    disabled: Mapped[Flag]
    logged_in_at: Mapped[float | None]


class Credential(Base):
    """A browser's session or an API token. Only its holder has the secret itself."""

    __tablename__ = "credentials"
    # A revoked token's number is never another's.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[Key]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    digest: Mapped[str] = mapped_column(unique=True)
    is_token: Mapped[bool]
    label: Mapped[Text]
    # It never grants more than its user's role at the time of use.
    role: Mapped[str]
    expires_at: Mapped[float]
    used_at: Mapped[float | None]
    user: Mapped[User] = relationship(lazy="joined")


class Attempt(Base):
    """A recent try at a password, unless it succeeded."""

    __tablename__ = "attempts"

    id: Mapped[Key]
    at: Mapped[Now]
    # People type passwords into the name's field.
    name_digest: Mapped[str]
    address: Mapped[str]
