#!/bin/sh
# Make the working folder a small root file system from this host's files: a shell, Environment Modules and the
# libraries that UCX needs, but no UCX.
set -eu
for folder in bin sbin lib lib64; do mkdir -p "usr/$folder" && ln -s "usr/$folder" "$folder"; done
mkdir dev proc sys tmp
programs=$(for name in sh bash cut env grep head ls mkdir sleep uname tclsh modulecmd; do which "$name"; done)
modules=$(modulecmd sh autoinit | sed -n "s/^MODULES_CMD=\([^;]*\);.*/\1/p" | tr -d "'")
tcl=$(echo 'puts [info library]' | tclsh)
for file in $programs "$modules" $(head -n 1 "$modules" | sed 's/^#! *//; s/ .*//') \
    $(ldd $programs $(which ucx_info ucx_perftest) 2>/dev/null | grep -o '/[^ ]* (' | grep -v '/libuc[mpst]\.' | tr -d '('); do
    mkdir -p ".$(dirname "$file")" && cp -L "$file" ".$file"
done
mkdir -p ".$tcl" && cp -L "$tcl"/*.tcl "$tcl/tclIndex" ".$tcl"
