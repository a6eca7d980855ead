"""One module for each API: which parts of an agent program's request may go to the endpoint, and what it says."""
