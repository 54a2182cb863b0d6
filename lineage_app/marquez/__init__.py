"""Serves Marquez's read API from Tieout's graph."""
