"""Work that is done on the wired side: one scheduler, one crawler, and the kinds of job on top."""
