"""One module for each API: how a reply is written for the agent program."""
