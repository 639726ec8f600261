"""From a cohort to a validated model bundle and its study report."""
