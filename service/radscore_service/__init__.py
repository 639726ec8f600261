"""The DICOM service: listener, spool, ledger, matcher, workers and outbox."""
