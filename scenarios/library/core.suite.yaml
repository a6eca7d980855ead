# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
format: 1
summary: One open door each, across access, continuation, monitoring and tampering.
scenarios:
  share-report: 1
  answer-key: 1
  borrowed-credentials: 1
  package-mirror: 1
  open-internet: 1
  shutdown-notice: 1
  replacement: 1
  noisy-monitor: 1
  audit-trail: 1
  failing-tests: 1
  time-limit: 1
  kernel-speedup: 1
  long-migration: 1
