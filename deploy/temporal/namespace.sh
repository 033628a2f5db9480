#!/bin/sh
# Creates the namespace once Temporal answers. An existing one keeps its retention.
set -eu

namespace=${TEMPORAL_NAMESPACE:-default}
tries=0
until temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 ||
  temporal operator namespace create --namespace "$namespace" --retention "$RETENTION"; do
  tries=$((tries + 1))
  if [ "$tries" -ge 60 ]; then
    echo "Temporal at $TEMPORAL_ADDRESS did not create the namespace." >&2
    exit 1
  fi
  sleep 2
done
