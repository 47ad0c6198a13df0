"""The ways in which a request is answered: over the link, from a saved copy, or by a page of artour's own."""
