"""Reads outside formats into typed values. What programs send is here, and what people type is in the subpackages."""
