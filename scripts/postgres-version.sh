#!/bin/sh
# Prints the folder of the server programs of one major version of PostgreSQL.
# If the machine has none, it installs conda-forge's.
set -eu
version=$1

# Under root the servers run as nobody, who may be unable to reach the clone.
prefix=$PWD/bin/postgresql-$version
[ "$(id -u)" != 0 ] || prefix=/opt/trailgate-postgresql-$version

for dir in "/usr/lib/postgresql/$version" "/usr/pgsql-$version" "/opt/homebrew/opt/postgresql@$version" "$prefix"; do
	if [ -x "$dir/bin/postgres" ]; then
		echo "$dir/bin"
		exit
	fi
done

if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
	echo "PostgreSQL $version is missing. Install its server package, or micromamba, mamba or conda, and try again." >&2
	exit 1
fi
"$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "postgresql=$version" >&2
echo "$prefix/bin"
