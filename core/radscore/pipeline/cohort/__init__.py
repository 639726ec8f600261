"""Takes every case of a cohort file along the imaging path, into a table of features."""
