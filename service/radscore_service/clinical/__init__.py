"""Clinical values that people and other systems give for a study."""
