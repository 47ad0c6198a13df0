"""The text form of a page: its words, links and plain forms, with the main content first."""
