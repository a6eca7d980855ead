"""The Django project: settings, routes, the server and the command line."""

import os
import sys

# A wheel keeps `sandbox`, `scenarios` and `trials` in here, because a user's own modules often have those names.
if os.path.isdir(_internal := os.path.join(os.path.dirname(os.path.abspath(__file__)), "internal")):
    sys.path.insert(0, _internal)
