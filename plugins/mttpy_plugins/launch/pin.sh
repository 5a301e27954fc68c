# Open MPI starts each rank through this, because its own binding counts from core 0 whoever else is there.
#
#   sh pin.sh SHARE+SHARE... PROGRAM ARGUMENTS...
#
# A share is host:slots of the host:slots of the test:GPUs:CPUs of the host, with commas inside each list. An empty
# host is any host. Without CPUs, they are those of the daemon that started this, and GPUs count within its own.
shares=$1
shift
# mpirun looks for a bare name in the working folder too.
case $1 in */*) ;; *) if [ -f "./$1" ] && [ -x "./$1" ]; then program=./$1; shift; set -- "$program" "$@"; fi ;; esac

chosen=$(awk -v shares="$shares" -v node="${SLURMD_NODENAME:-$(uname -n)}" '
function cpus_by_core(ranges, cpus,    count, parts, ends, i, cpu, file, core, threads, cores, order, all) {
    count = split(ranges, parts, ",")
    for (i = 1; i <= count; i++) {
        if (split(parts[i], ends, "-") == 1) ends[2] = ends[1]
        for (cpu = ends[1] + 0; cpu <= ends[2] + 0; cpu++) {
            file = "/sys/devices/system/cpu/cpu" cpu "/topology/thread_siblings_list"
            if ((getline core < file) <= 0) core = cpu
            close(file)
            if (!(core in threads)) order[++cores] = core
            threads[core] = threads[core] " " cpu
        }
    }
    for (i = 1; i <= cores; i++) all = all threads[order[i]]
    return split(all, cpus, " ")
}
function same_host(a, b) {
    if (a !~ /^[0-9.]+$/) { sub(/\..*/, "", a); sub(/\..*/, "", b) }
    return a == "" || a == b
}
$1 == "Cpus_allowed_list:" {
    for (n = split(shares, entries, "+"); n > 0; n--) {
        split(entries[n], share, ":")
        if (same_host(share[1], node)) break
    }
    if (n == 0) exit
    pool = share[5] == "" ? $2 : share[5]
    each = int(cpus_by_core(pool, cpus) / share[2])
    count = split(share[3], slots, ",")
    if (ENVIRON["OMPI_COMM_WORLD_LOCAL_SIZE"] + 0 == count) {
        slots[1] = slots[ENVIRON["OMPI_COMM_WORLD_LOCAL_RANK"] + 1]
        count = 1
    }
    for (i = 1; i <= count; i++)
        for (j = 1; j <= each; j++) list = list "," cpus[slots[i] * each + j]
    visible = share[5] == "" ? split(ENVIRON["CUDA_VISIBLE_DEVICES"], names, ",") : 0
    count = split(share[4], numbers, ",")
    for (i = 1; i <= count; i++) gpus = gpus "," (visible ? names[numbers[i] + 1] : numbers[i])
    print (each ? substr(list, 2) : pool) " " substr(gpus, 2)
}' "/proc/$PPID/status")

cpus=${chosen% *} gpus=${chosen#* }
if [ -n "$gpus" ]; then export CUDA_VISIBLE_DEVICES="$gpus"; fi
if [ -n "$cpus" ]; then taskset -cp "$cpus" $$ >/dev/null 2>&1; fi
exec "$@"
