#!/usr/bin/env python3
"""The same command as `escapement`."""

from escapement_web.cli import main

if __name__ == "__main__":
    main()
