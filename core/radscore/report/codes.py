"""The coded concepts of a report. Readers match on their values, so those never change."""

from pydicom.sr.coding import Code

PRIVATE_SCHEME = "99RADSCORE"

REPORT = Code("126000", "DCM", "Imaging Measurement Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en", "RFC5646", "English")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PROCEDURE = Code("121058", "DCM", "Procedure reported")
IMAGE_LIBRARY = Code("111028", "DCM", "Image Library")
IMAGE_GROUP = Code("126200", "DCM", "Image Library Group")
MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
GROUP = Code("125007", "DCM", "Measurement Group")
TRACKING_ID = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
SEGMENT = Code("121191", "DCM", "Referenced Segment")
SEGMENT_SERIES = Code("121232", "DCM", "Source series for segmentation")
SOURCE = Code("121112", "DCM", "Source of Measurement")
ALGORITHM = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")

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
# Viewers print a unit's code after the number, where "0.45 1" would be misread.
ZERO_TO_ONE = Code("{0:1}", "UCUM", "range: 0:1")
MILLILITRE = Code("ml", "UCUM", "milliliter")
MILLIMETRE = Code("mm", "UCUM", "millimeter")
SQUARE_MILLIMETRE = Code("mm2", "UCUM", "square millimeter")
CUBIC_MILLIMETRE = Code("mm3", "UCUM", "cubic millimeter")
PER_MILLIMETRE = Code("/mm", "UCUM", "per millimeter")
ARBITRARY = Code("[arb'U]", "UCUM", "arbitrary unit")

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
CONTOUR = Code("CONTOUR", PRIVATE_SCHEME, "Contour file")
SERIES = Code("SERIES", PRIVATE_SCHEME, "Series measured")
LIMITS = Code("LIMITS", PRIVATE_SCHEME, "Model limits")
OUTCOME = Code("OUTCOME", PRIVATE_SCHEME, "Predicted outcome")
CLASS = Code("CLASS", PRIVATE_SCHEME, "Predicted class")
STATUS = Code("STATUS", PRIVATE_SCHEME, "Status")
PROBABILITY_PARTS = Code("PROB-PARTS", PRIVATE_SCHEME, "What moved the probability")
RAD_SCORE_PARTS = Code("RAD-SCORE-PARTS", PRIVATE_SCHEME, "What moved the Rad-score")
FEATURE_NAME = Code("FEATURE-NAME", PRIVATE_SCHEME, "Feature name")
