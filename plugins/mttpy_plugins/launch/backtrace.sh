# Prints the stacks of a hung test's processes on this host.
#
#   sh backtrace.sh PROGRAM BEFORE_NODE BEFORE_EACH AFTER_EACH SKIP_PIDS (PIDS | NAME=VALUE)
#
# With NAME=VALUE, the processes are those that have it in their environment.
program=$1 before_node=$2 before_each=$3 after_each=$4 skip=$5 pids=$6
node=${SLURMD_NODENAME:-$(uname -n)}

has() { grep -qzxF -e "$2" "/proc/$1/environ" 2>/dev/null; }
hook() { [ -z "$1" ] || sh -c "$(printf '%s\n' "$1" | sed "s/%PID%/$2/g")" </dev/null; }

case $pids in *=*)
    mark=$pids pids=
    for pid in $(grep -lzxF -e "$mark" /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3 | sort -rn); do
        case " $skip " in *" $(uname -n):$pid "*) continue ;; esac
        # Several Slurm nodes can share one host.
        if [ -z "$SLURMD_NODENAME" ] || has "$pid" "SLURMD_NODENAME=$SLURMD_NODENAME"; then pids="$pids $pid"; fi
    done ;;
esac
[ -n "$pids" ] || exit 0

if [ "$program" = gstack ] && ! command -v gstack >/dev/null; then program=gdb; fi
hook "$before_node"
for pid in $pids; do
    name=$(cat "/proc/$pid/comm" 2>/dev/null) || continue
    echo "--- $node: process $pid ($name) ---"
    hook "$before_each" "$pid"
    case $program in
        gdb) DEBUGINFOD_URLS='' gdb -nx -batch -p "$pid" -ex 'thread apply all backtrace' ;;
        gstack) gstack "$pid" ;;
        padb) padb --config-option rmgr=mpirun -X "$pid" ;;
    esac
    hook "$after_each" "$pid"
done </dev/null
