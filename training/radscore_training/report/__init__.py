"""The study report: a page of figures and tables, from a study's findings."""
