"""From a cohort file or feature table to cases."""
