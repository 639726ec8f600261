"""A study in the ledger: whose it is, which of its files count, and what a change sets going."""
