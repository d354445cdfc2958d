#!/usr/bin/env bash
# usage: deploy/release.sh [OS/ARCH...]
# Builds an archive for each platform, and their checksums, in bin/release.
# Go stamps the version: the commit's tag, or else a pseudo-version that names the commit.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -n "$(git status --porcelain)" ]; then
	echo "release: commit your changes first, so that the version says what was built" >&2
	exit 2
fi
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp LICENSE "$scratch"
rm -rf bin/release
mkdir -p bin/release

for platform; do
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -buildvcs=true -trimpath -ldflags='-s -w' -o "$scratch/auditsift" ./cmd/auditsift
	version=$(go version -m "$scratch/auditsift" | awk '$1 == "mod" { print $3 }')
	tar -czf "bin/release/auditsift-$version-${platform/\//-}.tar.gz" -C "$scratch" auditsift LICENSE
done

cd bin/release
shasum -a 256 -- *.tar.gz | tee SHA256SUMS
