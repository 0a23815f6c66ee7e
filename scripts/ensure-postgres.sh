#!/bin/sh
# Installs the PostgreSQL server programs if there are none, or prints the line that does.
set -eu

go build -o bin/findpg ./scripts/findpg
if bin/findpg >/dev/null 2>&1 || [ -n "${PG_BIN:-}" ]; then
	exec bin/findpg >/dev/null
fi

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
if command -v apt-get >/dev/null; then
	install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y postgresql postgresql-contrib"
elif command -v dnf >/dev/null; then
	install="dnf install -y postgresql-server postgresql-contrib"
elif command -v brew >/dev/null; then
	install="brew install postgresql@18" as_root=
else
	exec bin/findpg
fi

echo "The PostgreSQL server programs are missing. Installing them: $install"
if ! ${as_root:+sudo -n} sh -c "$install"; then
	echo "Run this, then try again: ${as_root:+sudo }sh -c '$install'" >&2
	exit 1
fi
exec bin/findpg >/dev/null
