#!/bin/sh
# Runs the demo, outside the checkout, with each form in which this machine can get the program.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
os=$(go env GOOS) arch=$(go env GOARCH)

(cd dist && shasum -a 256 -c SHA256SUMS)
tar -xzf dist/trailgate-*-"$os-$arch".tar.gz -C "$work"
[ "$os" != linux ] || dpkg-deb -x dist/trailgate_*_"$arch".deb "$work/deb"
GOBIN=$work/installed go install ./cmd/trailgate

cd "$work"
for program in $(find "$work" -type f -name trailgate -perm -100); do
	"$program" version
	"$program" demo
	[ "$(COMP_LINE='trailgate logd' "$program")" = logdump ]
done
