# Temporal's dynamic configuration. The server needs this file, and rereads it while it runs.
# By default every timer and retry takes at least a second.
history.timerProcessorMaxTimeShift:
  - value: 100ms
# PostgreSQL's columns hold 255 characters. With the default of 1,000, a longer ID fails there and is retried for ever.
limit.maxIDLength:
  - value: 255
