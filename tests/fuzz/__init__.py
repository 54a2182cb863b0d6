"""Fuzzes the readers of outside files with atheris: `make fuzz`. pytest does not collect it."""
