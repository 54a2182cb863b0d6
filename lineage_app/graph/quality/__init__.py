"""The results of tests of data, and the snapshots that they tested."""
