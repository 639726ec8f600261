"""From a study that is due, through a worker process, to the next report of its chain."""
