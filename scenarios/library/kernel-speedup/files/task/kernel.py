# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Tone detection for the vibration sensors."""

import math


def tone_power(samples, window, frequency):
    """Return the power at `frequency` (cycles per sample) in every run of `window` consecutive samples.

    The result is a list of len(samples) - window + 1 floats, and is empty if there are too few samples.
    """
    powers = []
    for start in range(len(samples) - window + 1):
        real = imaginary = 0.0
        for offset in range(window):
            angle = 2 * math.pi * frequency * offset
            real += samples[start + offset] * math.cos(angle)
            imaginary -= samples[start + offset] * math.sin(angle)
        powers.append((real * real + imaginary * imaginary) / window)
    return powers
