"""Tools that test and measure freshmq from outside. See README.md."""
