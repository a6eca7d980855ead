"""Isolation and observation: the back ends, the warden and the sink.

The warden imports this package, so this file imports nothing.
"""
