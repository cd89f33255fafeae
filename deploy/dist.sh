#!/bin/sh
# Usage: deploy/dist.sh VERSION OS/ARCH...
# Writes an archive for each platform, and their checksums, to dist/VERSION.
set -eu

version=${1:-}
case $version in
*[!0-9A-Za-z.+-]*) valid=false ;;
v[0-9]*.[0-9]*.[0-9]*) valid=true ;;
*) valid=false ;;
esac
if ! $valid || [ $# -lt 2 ]; then
	echo "usage: $0 VERSION OS/ARCH..., with a version such as v1.2.0" >&2
	exit 2
fi
shift

cd "$(dirname "$0")/.."
variable=$(go list -m)/internal/version.release
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/archives"

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=azure-autoscaler_${version}_${os}_$arch
	echo "building $name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -tags grpcnotrace -trimpath -ldflags "-s -w -X $variable=$version" \
		-o "$stage/$name/" ./cmd/azure-autoscaler
	cp LICENSE "$stage/$name/"
	tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$stage/archives/$name.tar.gz" "$name"
done

sha256sum=$(command -v sha256sum || echo shasum -a 256)
(cd "$stage/archives" && $sha256sum -- *.tar.gz >SHA256SUMS)

# Last, so that a failed build leaves an earlier one whole.
mkdir -p dist
rm -rf "dist/$version"
mv "$stage/archives" "dist/$version"
echo "wrote dist/$version"
