#!/bin/sh
# Makes pgbench's database. It runs in a guest, with the database disk as its root.
#
# usage: create.sh SCALE
set -eu
# shellcheck source-path=SCRIPTDIR source=environment.sh
. /cpsim/environment.sh

mkdir -p /data /dev /tmp
chmod 1777 /tmp
mknod -m 666 /dev/null c 1 3
mknod -m 444 /dev/urandom c 1 9
chown postgres /data
as_postgres initdb --data-checksums --locale=C --no-sync --wal-segsize=1
cat /cpsim/postgresql.conf >>/data/postgresql.conf
as_postgres pg_ctl start --timeout=3600 --options='-c fsync=off'
# Room in each block lets an update stay there, so the database keeps its size.
pgbench --initialize --init-steps=dtGvp --fillfactor=90 --scale="$1"
psql --set=ON_ERROR_STOP=1 --file=/cpsim/schema.sql
as_postgres pg_ctl stop --timeout=3600
