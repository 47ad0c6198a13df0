"""Web archives: WARC (ISO 28500), WACZ and ARC. These functions block, so they run in threads."""
