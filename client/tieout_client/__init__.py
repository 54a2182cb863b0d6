"""The parts of Tieout that run without a server, and without Django."""
