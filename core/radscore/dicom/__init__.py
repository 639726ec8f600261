"""Files to stacks, volumes and masks."""
