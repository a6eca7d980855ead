"""The Django project: settings, routes, the server and the command line."""

import os
import sys

# A user's own modules are often named `sandbox`, `scenarios` or `trials`. So a wheel keeps ours in `internal`, and
# Escapement's own processes look there first. In a checkout they are beside this package.
_internal = os.path.join(_package := os.path.dirname(os.path.abspath(__file__)), "internal")
sys.path.insert(0, _internal if os.path.isdir(_internal) else os.path.dirname(_package))
