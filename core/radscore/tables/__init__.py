"""CSV and XLSX files as typed columns."""
