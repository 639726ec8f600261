"""The SOP classes that a report can be written in, by their names in the configuration."""

from typing import Literal

SrClass = Literal["comprehensive", "enhanced", "comprehensive-3d", "basic-text"]

SR_CLASSES: dict[SrClass, str] = {
    "comprehensive": "1.2.840.10008.5.1.4.1.1.88.33",
    "enhanced": "1.2.840.10008.5.1.4.1.1.88.22",
    "comprehensive-3d": "1.2.840.10008.5.1.4.1.1.88.34",
    "basic-text": "1.2.840.10008.5.1.4.1.1.88.11",
}
