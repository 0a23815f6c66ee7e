#!/bin/sh
# Installs kcat, if the machine lacks it and has apt or Homebrew.
set -eu
command -v kcat >/dev/null && exit
if command -v apt-get >/dev/null; then
	sudo=$([ "$(id -u)" = 0 ] || echo sudo)
	$sudo apt-get update
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y kcat
elif command -v brew >/dev/null; then
	brew install kcat
else
	echo "kcat is missing. Install it, and try again." >&2
	exit 1
fi
