"""The classes of features, each computed on one image within a region."""
