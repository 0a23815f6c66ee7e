#!/bin/sh
# Builds the archives, the Debian packages and their checksums in dist/.
# Usage: dist.sh VERSION [OS/ARCH]...
set -eu
umask 022
version=$1
shift
command -v dpkg-deb >/dev/null || { echo "the Debian packages need dpkg-deb: install dpkg" >&2; exit 1; }

# A Debian version starts with a digit. An untagged build sorts before every release.
case $version in
v[0-9]*) deb_version=$(echo "${version#v}" | tr - +) ;;
*) deb_version=0~$(echo "$version" | tr - +) ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir -p dist "$work/common/completion"
cp -R README.md LICENSE docs examples packaging/trailgate.service packaging/alerts.yml "$work/common"
rm "$work/common/examples/examples.go"
for shell in bash zsh fish; do
	CGO_ENABLED=0 go run ./cmd/trailgate completion $shell >"$work/common/completion/trailgate.$shell"
done

# place SOURCE PATH puts a file into the package that is being made.
place() {
	mkdir -p "$root/$(dirname "$2")"
	cp -R "$1" "$root/$2"
}

make_deb() {
	root=$work/deb-$2
	place "$1/trailgate" usr/bin/trailgate
	place "$1/trailgate.service" usr/lib/systemd/system/trailgate.service
	place "$1/completion/trailgate.bash" usr/share/bash-completion/completions/trailgate
	place "$1/completion/trailgate.zsh" usr/share/zsh/vendor-completions/_trailgate
	place "$1/completion/trailgate.fish" usr/share/fish/vendor_completions.d/trailgate.fish
	place "$1/LICENSE" usr/share/doc/trailgate/copyright
	for doc in README.md docs examples alerts.yml; do
		place "$1/$doc" usr/share/doc/trailgate/$doc
	done
	place packaging/deb DEBIAN
	sed -e "s/@VERSION@/$deb_version/" -e "s/@ARCH@/$2/" packaging/deb/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/trailgate_${deb_version}_$2.deb" >/dev/null
}

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=trailgate-$version-$os-$arch
	cp -R "$work/common" "$work/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$work/$name/trailgate" ./cmd/trailgate
	tar -czf "dist/$name.tar.gz" --owner=0 --group=0 -C "$work" "$name"
	[ "$os" != linux ] || make_deb "$work/$name" "$arch"
done

cd dist
shasum -a 256 trailgate* >SHA256SUMS
cat SHA256SUMS
