#!/bin/sh
# Creates the namespace once Temporal answers. An existing one keeps its retention.
set -eu

tries=0
until temporal operator namespace describe --namespace default >/dev/null 2>&1 ||
  temporal operator namespace create --namespace default --retention "$RETENTION"; do
  tries=$((tries + 1))
  if [ "$tries" -ge 60 ]; then
    echo "Temporal at $TEMPORAL_ADDRESS did not create the namespace." >&2
    exit 1
  fi
  sleep 2
done
