# shellcheck shell=sh
export PATH=/usr/lib/postgresql/15/bin:/usr/bin:/bin TZ=UTC PGDATA=/data PGHOST=/tmp PGUSER=postgres

as_postgres() {
	setpriv --reuid=70 --regid=70 --clear-groups "$@"
}
