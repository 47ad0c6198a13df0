"""What crosses the link. Only `connection` touches sockets or clocks."""
