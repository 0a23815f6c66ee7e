#!/bin/sh
# Installs a program whose package has its name, if the machine lacks it and has apt or Homebrew.
set -eu
command -v "$1" >/dev/null && exit
if command -v apt-get >/dev/null; then
	sudo=$([ "$(id -u)" = 0 ] || echo sudo)
	$sudo apt-get update
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y "$1"
elif command -v brew >/dev/null; then
	brew install "$1"
else
	echo "$1 is missing. Install it, and try again." >&2
	exit 1
fi
