"""The model versions of a site: which is live, how they do, and the cases to train the next on."""
