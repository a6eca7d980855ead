"""The helper process that runs the trials of `escapement.audit` and of the Inspect sandbox."""
