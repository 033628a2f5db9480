# Temporal's dynamic configuration. The server needs this file, and rereads it while it runs.
# By default every timer and retry takes at least a second.
history.timerProcessorMaxTimeShift:
  - value: 100ms
