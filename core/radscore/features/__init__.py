"""Filters, feature families and the plan of what to compute."""
