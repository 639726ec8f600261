"""The ledger's tables. A change here needs a migration. Times are seconds since the epoch."""

from sqlalchemy import ForeignKey, Index, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from radscore_service.ledger.state import State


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

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    patient_id: Mapped[str]
    # Counts changes, so that a job can tell whether its inputs are still current.
    revision: Mapped[int] = mapped_column(default=0)
    changed_at: Mapped[float] = mapped_column(default=0.0)
    last_image_at: Mapped[float] = mapped_column(default=0.0)
    chains: Mapped[list["Chain"]] = relationship(back_populates="study")


class Received(Base):
    __tablename__ = "received"
    __table_args__ = (UniqueConstraint("study_id", "digest"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    file: Mapped[str]
    digest: Mapped[str]
    received_at: Mapped[float]


class Chain(Base):
    """What one model has said about one study, and what it has yet to do."""

    __tablename__ = "chains"
    __table_args__ = (UniqueConstraint("study_id", "model_name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    model_name: Mapped[str]
    model_digest: Mapped[str]
    series_uid: Mapped[str]
    state: Mapped[str] = mapped_column(default=State.RECEIVING)
    reason: Mapped[str] = mapped_column(default="")
    # When to look at the study again; never, until something arrives, if None.
    due_at: Mapped[float | None] = mapped_column(index=True)
    failures: Mapped[int] = mapped_column(default=0)
    study: Mapped[Study] = relationship(back_populates="chains")
    reports: Mapped[list["Report"]] = relationship(back_populates="chain", order_by="Report.number")


class Report(Base):
    __tablename__ = "reports"
    __table_args__ = (UniqueConstraint("chain_id", "number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    chain_id: Mapped[int] = mapped_column(ForeignKey("chains.id"))
    number: Mapped[int]
    sop_class_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    inputs: Mapped[str]
    scored: Mapped[bool]
    created_at: Mapped[float]
    content: Mapped[bytes] = mapped_column(deferred=True)
    chain: Mapped[Chain] = relationship(back_populates="reports")
    deliveries: Mapped[list["Delivery"]] = relationship(back_populates="report")


class Delivery(Base):
    """A row of the outbox."""

    __tablename__ = "deliveries"
    __table_args__ = (
        UniqueConstraint("report_id", "destination"),
        Index(None, "delivered_at", "destination"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"))
    destination: Mapped[str]
    due_at: Mapped[float]
    attempts: Mapped[int] = mapped_column(default=0)
    error: Mapped[str] = mapped_column(default="")
    delivered_at: Mapped[float | None]
    report: Mapped[Report] = relationship(back_populates="deliveries")
