"""Sizes past which extraction is refused before the work starts. All lie well above real use."""

import math
from collections.abc import Sequence

from radscore.errors import Refusal

# A whole-body CT of 2,000 slices has 524 million voxels.
MAX_IMAGE_VOXELS = 600_000_000
# The box around a region, after resampling. Both lungs at 1 mm take about 25 million.
MAX_BOX_VOXELS = 150_000_000
MAX_GREY_LEVELS = 8192


def check_box(size: Sequence[float]) -> None:
    if math.prod(size) > MAX_BOX_VOXELS:
        raise Refusal(
            f"The box around the region would be {' x '.join(f'{n:,.0f}' for n in size)} voxels, "
            f"over the limit of {MAX_BOX_VOXELS:,}. Look for stray contours, or use a larger "
            "resampledPixelSpacing."
        )
