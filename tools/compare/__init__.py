"""Measures freshmq beside its peers. See ../README.md."""
