"""The coded concepts of a report. Readers match on their values, so those never change."""

from pydicom.sr.coding import Code

PRIVATE_SCHEME = "99RADSCORE"

PROBABILITY = Code("122157", "DCM", "Probability")
VOLUME = Code("118565006", "SCT", "Volume")
DIAMETER = Code("L0JK", "IBSI", "Maximum 3D Diameter of a Mesh")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
PROCEDURES = {
    "CT": Code("25045-6", "LN", "CT unspecified body region"),
    "MR": Code("25056-3", "LN", "MRI unspecified body region"),
}
ANY_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")

NO_UNITS = Code("1", "UCUM", "no units")
MILLILITRE = Code("ml", "UCUM", "milliliter")
MILLIMETRE = Code("mm", "UCUM", "millimeter")

RESULT = Code("RESULT", PRIVATE_SCHEME, "Result")
HISTORY = Code("HISTORY", PRIVATE_SCHEME, "Earlier reports")
NOTICE = Code("NOTICE", PRIVATE_SCHEME, "Notice")
MODEL = Code("MODEL", PRIVATE_SCHEME, "Model")
POPULATION = Code("POPULATION", PRIVATE_SCHEME, "Model population")
VALIDATION = Code("VALIDATION", PRIVATE_SCHEME, "Model validation")
IMAGING_PROBABILITY = Code("IMAGING-PROB", PRIVATE_SCHEME, "Imaging-only probability")
THRESHOLD = Code("THRESHOLD", PRIVATE_SCHEME, "Probability threshold")
RAD_SCORE = Code("RAD-SCORE", PRIVATE_SCHEME, "Rad-score")
CLINICAL_VALUE = Code("CLINICAL", PRIVATE_SCHEME, "Clinical value used")
MEASURED_ON = Code("MEASURED-ON", PRIVATE_SCHEME, "Measured on")
