#!/bin/sh
# Make a UCX install tree in the working folder: from a source folder with the configure arguments after it, or else
# from the UCX on PATH.
set -eu
tree=$PWD
if [ $# -gt 0 ]; then
    cp -a "$1" source && shift
    (cd source && ./autogen.sh)
    mkdir objects && cd objects
    ../source/contrib/configure-release --prefix="$tree" "$@"
    make -s -j "$(nproc)" install
else
    ucx_info=$(command -v ucx_info) || { echo "ucx_info is not on PATH" >&2; exit 1; }
    libraries=$(dirname "$(ldd "$ucx_info" | sed -n 's/.*libucs\.so.* => \(.*\) (.*/\1/p')")
    mkdir bin lib
    cp "$ucx_info" "$(command -v ucx_perftest)" bin
    cp -a "$libraries"/libuc[mpst].so.* "$libraries/ucx" lib
fi
for size in 8 1024 65536; do echo "$size -s $size"; done >"$tree/sizes"
