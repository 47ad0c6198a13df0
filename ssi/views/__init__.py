"""An SSI as an index server and a broker."""
