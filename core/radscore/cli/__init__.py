"""The radscore command. Modules here import their work late, so that --help answers at once."""
