"""Studies that keep changing, sent to a service that keeps being killed, and judged in the PACS."""
