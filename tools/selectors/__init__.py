"""Compares freshmq's selectors with ActiveMQ Classic's. See README.md."""
