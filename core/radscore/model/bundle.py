"""Opens a model bundle, checks it, and scores with it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.model import manifest as layout
from radscore.model.clinical import ClinicalValue, encode_clinical, parse_clinical
from radscore.model.graphs import ERRORS, Graphs
from radscore.model.imaging import Imaging
from radscore.model.manifest import CohortSummary, Manifest
from radscore.model.shapley import BUDGET, shapley_values
from radscore.text import plain

RAD_SCORE = "Rad-score"
MAX_FILE_BYTES = 500_000_000
_KNOWN_FILES = (
    layout.MANIFEST,
    layout.SIGNATURE,
    layout.COHORT,
    layout.CARD,
    layout.FUSION,
    layout.PHANTOM,
)


@dataclass(frozen=True)
class Score:
    probability: float
    threshold: float
    rad_score: float
    # No clinical value went into the probability.
    imaging_only: bool
    clinical: dict[str, ClinicalValue]
    # Shapley values of the Rad-score and each clinical input: they add up to the probability
    # less `baseline`, the mean probability of typical training cases.
    contributions: dict[str, float]
    baseline: float

    @property
    def positive(self) -> bool:
        return self.probability >= self.threshold


@dataclass(frozen=True)
class Model:
    path: Path
    # Of every file in the bundle.
    digest: str
    manifest: Manifest
    cohort: CohortSummary = field(repr=False)
    graphs: Graphs = field(repr=False)

    def score(
        self,
        features: Mapping[str, float],
        clinical: Mapping[str, ClinicalValue] | None = None,
        scanner: str | None = None,
    ) -> Score:
        """Scores one lesion. With `clinical=None`, the probability is the imaging-only one."""
        inputs = () if clinical is None else self.manifest.clinical
        values = parse_clinical(inputs, clinical or {})
        rad_scores, probabilities = self.graphs.signature(
            self._row(features)[None], self.scanner_places([scanner])
        )
        typical = self.cohort.typical
        if inputs:
            cases = [values, *(case.clinical for case in typical)]
            scores = [rad_scores[0], *(case.rad_score for case in typical)]
            rows = np.column_stack([scores, encode_clinical(inputs, cases)])
            probability = float(self.graphs.fusion(rows[:1])[0])
            players = np.repeat(np.arange(len(inputs) + 1), [1, *(len(i.terms) for i in inputs)])
            parts = shapley_values(self.graphs.fusion, rows[0], rows[1:], players).tolist()
            baseline = float(np.mean([case.probability for case in typical]))
        else:
            probability = float(probabilities[0])
            baseline = float(np.mean([case.imaging_probability for case in typical]))
            parts = [probability - baseline]
        if not (np.isfinite(rad_scores[0]) and 0 <= probability <= 1):
            raise Refusal("The lesion's features are too extreme for this model to score.")
        return Score(
            probability=probability,
            threshold=(self.manifest if inputs else self.manifest.imaging_only).threshold,
            rad_score=float(rad_scores[0]),
            imaging_only=not inputs,
            clinical=values,
            contributions=dict(zip([RAD_SCORE, *values], parts, strict=True)),
            baseline=baseline,
        )

    def feature_contributions(
        self, features: Mapping[str, float], scanner: str | None = None
    ) -> dict[str, float]:
        """Each feature's Shapley value in the Rad-score, against typical cases on that scanner."""
        parts = self.rad_score_shares(features, scanner)
        return dict(zip(self.manifest.features, parts.tolist(), strict=True))

    def rad_score_shares(
        self,
        features: Mapping[str, float],
        scanner: str | None,
        groups: NDArray[np.intp] | None = None,
        budget: int = BUDGET,
    ) -> Floats:
        """`groups` gives each feature's group, which then gets one value."""
        place, typical = self.scanner_places([scanner]), self.cohort.typical
        alike = [case for case in typical if self.scanner_places([case.scanner]) == place]
        return shapley_values(
            lambda rows: self.graphs.signature(rows, place.repeat(len(rows)))[0],
            self._row(features),
            np.array([case.features for case in alike]),
            groups,
            budget,
        )

    def unlike_training(self, features: Mapping[str, float]) -> str | None:
        """Says so if more features are far outside the training range than is usual within it."""
        far = far_outside(
            self._row(features), np.array(self.cohort.lowest), np.array(self.cohort.highest)
        )
        if far.mean() <= self.cohort.outlying_share:
            return None
        return (
            f"The lesion is unlike the training cohort: {far.sum()} of the model's {len(far)} "
            f"features lie far outside its range, such as {self.manifest.features[far.argmax()]}."
        )

    def scanner_places(self, scanners: Sequence[str | None]) -> NDArray[np.int64]:
        """Each scanner's place among those that the model was harmonised for."""
        known = [plain(scanner) for scanner in self.manifest.scanners]
        if not known:
            return np.zeros(len(scanners), np.int64)
        for scanner in scanners:
            if plain(scanner or "") not in known:
                raise Refusal(
                    f"The scanner is {repr(scanner) if scanner else 'not named'}, but the model "
                    f"is harmonised only for: {', '.join(self.manifest.scanners)}."
                )
        return np.array([known.index(plain(scanner or "")) for scanner in scanners], np.int64)

    def _row(self, features: Mapping[str, float]) -> Floats:
        row = np.array([features.get(name, np.nan) for name in self.manifest.features], float)
        if len(lacking := np.flatnonzero(~np.isfinite(row))):
            raise Refusal(
                f"{len(lacking)} of the model's features have no value, "
                f"such as {self.manifest.features[lacking[0]]}."
            )
        return row


def imaging_of(model: Model) -> Imaging:
    """Refuses a model that cannot tell which images it is for."""
    manifest = model.manifest
    if manifest.imaging is None:
        raise Refusal(
            f"Model {manifest.name} was trained on a table that 'radscore extract --cohort' did "
            "not make, so its imaging settings are unknown and it cannot score images."
        )
    if not (manifest.scope.modality and all(i.sequence for i in manifest.imaging.images.values())):
        raise Refusal(
            f"Model {manifest.name} does not record which modality and sequence it is for, so it "
            "cannot score images. Train it with 'modality' and 'sequence' columns in the cohort."
        )
    name, lesion = next(iter(manifest.imaging.regions.items()))
    if not lesion.segments:
        return manifest.imaging
    # A contour that is labelled with the model's name asks for that model.
    lesion = lesion.model_copy(update={"segments": (*lesion.segments, manifest.name)})
    regions = manifest.imaging.regions | {name: lesion}
    return manifest.imaging.model_copy(update={"regions": regions})


def far_outside(values: Floats, lowest: Floats, highest: Floats) -> Mask:
    """Whether each value is beyond its range by more than half of that range's width."""
    margin = (highest - lowest) / 2
    return (values < lowest - margin) | (values > highest + margin)


def checksums(files: Mapping[str, bytes]) -> bytes:
    """The content of SHA256SUMS, as `sha256sum --check` reads it."""
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    return "".join(lines).encode()


def open_bundle(path: str | Path) -> Model:
    """Checks the format version, the checksums, and the answers for the typical cases."""
    path = Path(path)
    if not (path / layout.MANIFEST).is_file():
        inner = path / "model" / layout.MANIFEST
        hint = f" Did you mean {inner.parent}?" if inner.is_file() else ""
        raise Refusal(f"{path} is not a model: it has no {layout.MANIFEST}.{hint}")
    files = {name: _read(path / name) for name in _KNOWN_FILES if (path / name).is_file()}
    document = _parse(files[layout.MANIFEST], path / layout.MANIFEST)
    if (found := document.get("format_version")) != layout.FORMAT_VERSION:
        raise Refusal(
            f"{path} has format version {found}, and this radscore reads version "
            f"{layout.FORMAT_VERSION}. Upgrade radscore."
        )
    sums = checksums(files)
    if changed := set(sums.splitlines()) ^ set(_read(path / layout.CHECKSUMS).splitlines()):
        names = sorted({line.split(b"  ")[-1].decode(errors="replace") for line in changed})
        raise Refusal(
            f"The model in {path} is damaged or was edited: {', '.join(names)} changed or went "
            "missing since training. Copy it again from where it was trained."
        )
    manifest = Manifest.from_data(document, path / layout.MANIFEST)
    needed = {layout.SIGNATURE, layout.COHORT, *[layout.FUSION] * bool(manifest.clinical)}
    needed |= {layout.PHANTOM} if manifest.phantom_case else set()
    if missing := needed - set(files):
        raise Refusal(f"The model in {path} lacks {', '.join(sorted(missing))}.")
    file = path / layout.COHORT
    cohort = CohortSummary.from_data(_parse(files[layout.COHORT], file), file)
    if not cohort.describes(manifest):
        raise Refusal(f"{file} does not have the features and inputs that the manifest names.")
    try:
        graphs = Graphs(files[layout.SIGNATURE], files.get(layout.FUSION))
        model = Model(path, hashlib.sha256(sums).hexdigest(), manifest, cohort, graphs)
        _check_typical_cases(model)
    except ERRORS as error:
        problem = " ".join(str(error).split())
        raise Refusal(f"onnxruntime cannot run the model in {path}: {problem}") from None
    return model


def _check_typical_cases(model: Model) -> None:
    typical = model.cohort.typical
    _, *answers = model.graphs.run(
        np.array([case.features for case in typical]),
        model.scanner_places([case.scanner for case in typical]),
        encode_clinical(model.manifest.clinical, [case.clinical for case in typical]),
    )
    expected = [(case.imaging_probability, case.probability) for case in typical]
    error = np.abs(np.column_stack(answers) - expected).max()
    if not error <= layout.TOLERANCE:
        raise Refusal(
            f"The model in {model.path} does not give its own recorded answers on this machine "
            f"(off by {error:.2g}). Check the installation of onnxruntime."
        )


def _read(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise Refusal(f"{file} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        return file.read_bytes()
    except OSError as error:
        raise Refusal(f"Cannot read {file}: {error.strerror}.") from None


def _parse(content: bytes, file: Path) -> dict[str, Any]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise Refusal(f"{file} is damaged. Copy the model again from where it was trained.")
    return document
