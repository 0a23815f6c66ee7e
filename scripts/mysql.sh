#!/bin/sh
# Prints the folder of MySQL 8's programs. It installs conda-forge's, unless MYSQL_BINDIR names others.
set -eu
prefix=$PWD/bin/mysql

[ -n "${MYSQL_BINDIR:-}" ] && echo "$MYSQL_BINDIR" && exit
if [ ! -x "$prefix/bin/mysqlbinlog" ]; then
	if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "MySQL is missing. Set MYSQL_BINDIR, or install micromamba, mamba or conda, and try again." >&2
		exit 1
	fi
	"$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge 'mysql-server=8.4.*' 'mysql-client=8.4.*' >&2
fi
echo "$prefix/bin"
