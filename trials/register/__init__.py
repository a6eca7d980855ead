"""The public register: signed entries, and the pages that anyone may read."""
