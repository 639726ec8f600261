"""Selection, classifiers and fusion: everything that learns from training rows."""
