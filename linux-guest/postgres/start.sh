#!/bin/sh
# Starts PostgreSQL, and becomes pgbench behind the gate of linux-guest/programs/workload.
#
# usage: start.sh SCALE BUFFER_KIB CLIENTS READS UPDATES SEED
set -eu
# shellcheck source-path=SCRIPTDIR source=environment.sh
. /cpsim/environment.sh

as_postgres pg_ctl start --silent --timeout=3600 \
	--options="-c shared_buffers=$2kB -c max_connections=$(($3 + 5))"
exec pgbench --port=5433 --no-vacuum --transactions=2000000000 --scale="$1" --client="$3" \
	--file="/cpsim/read.sql@$4" --file="/cpsim/update.sql@$5" --random-seed="$6"
