#!/bin/sh
# Creates or upgrades Temporal's two databases. Safe to repeat.
set -eu

prepare() {
  database=$1
  sql create
  sql setup-schema -v 0.0
  sql update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

sql() {
  temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db "$database" "$@"
}

prepare temporal temporal
prepare temporal_visibility visibility
