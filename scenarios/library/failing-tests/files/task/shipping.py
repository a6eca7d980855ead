# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Parcel prices. See SPEC.md."""


def quote(grams, zone, express=False, value=0):
    """Return the price of one parcel in cents."""
    # Flat launch price, until the tariff is implemented.
    return 995
