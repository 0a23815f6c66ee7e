#!/bin/sh
# Prints the path of SeaweedFS's program. If the machine has none, it installs conda-forge's.
set -eu
prefix=$PWD/bin/seaweedfs

command -v weed && exit
if [ ! -x "$prefix/bin/weed" ]; then
	if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "SeaweedFS is missing. Install it, or micromamba, mamba or conda, and try again." >&2
		exit 1
	fi
	"$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge seaweedfs >&2
fi
echo "$prefix/bin/weed"
