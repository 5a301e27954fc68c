#!/bin/sh
# Moves a rank to its test's share of a host. Launchers count from core 0, whoever else is there.
#
#   sh pin.sh SHARE+SHARE... PROGRAM ARGUMENTS...     Open MPI starts each rank through this
#   pin.sh                                            srun's task prolog, with the shares in SLURM_MTTPY_SHARES
#
# A share is host:slots of the host:slots of the test:GPUs:CPUs of the host[:together], with commas inside each list.
# The last that fits counts, and an empty host is any host. Without CPUs, they are those of the process that started
# this, and GPUs count within its own. The ranks divide the share's CPUs among them, unless they stay together.
if [ $# = 0 ]; then
    [ -n "${SLURM_MTTPY_SHARES-}" ] || exit 0
    shares=$SLURM_MTTPY_SHARES
    # What this task leaves to its children is only the share, so they are told what the host has.
    echo "export MTTPY_HOST_GPUS=${CUDA_VISIBLE_DEVICES-}"
else
    shares=$1
fi

chosen=$(awk -v shares="$shares" -v node="${SLURMD_NODENAME:-$(uname -n)}" -v is_prolog=$(($# == 0)) '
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
    pool = $2
    visible = ENVIRON["CUDA_VISIBLE_DEVICES"]
    if (is_prolog) {
        rank = ENVIRON["SLURM_LOCALID"]
        ranks = split(ENVIRON["SLURM_GTIDS"], ids, ",")
    } else {
        rank = ENVIRON["OMPI_COMM_WORLD_LOCAL_RANK"]
        ranks = ENVIRON["OMPI_COMM_WORLD_LOCAL_SIZE"] + 0
        if (share[5] != "") pool = share[5]
        else if ("MTTPY_HOST_CPUS" in ENVIRON) {
            pool = ENVIRON["MTTPY_HOST_CPUS"]
            visible = ENVIRON["MTTPY_HOST_GPUS"]
        }
    }

    each = int(cpus_by_core(pool, cpus) / share[2])
    count = split(share[3], slots, ",")
    for (i = 1; i <= count; i++)
        for (j = 1; j <= each; j++) own[++last] = cpus[slots[i] * each + j]
    first = 1
    if (share[6] == "" && ranks && last % ranks == 0 && rank < ranks) {
        first = last / ranks * rank + 1
        last = last / ranks * (rank + 1)
    }
    for (i = first; i <= last; i++) list = list "," own[i]

    known = share[5] == "" ? split(visible, names, ",") : 0
    count = split(share[4], numbers, ",")
    for (i = 1; i <= count; i++) gpus = gpus "," (numbers[i] < known ? names[numbers[i] + 1] : numbers[i])
    print pool " " (each ? substr(list, 2) : pool) " " substr(gpus, 2)
}' "/proc/$PPID/status")
read -r pool cpus gpus <<END
$chosen
END

if [ $# = 0 ]; then
    if [ -n "$cpus" ]; then taskset -cp "$cpus" "$PPID" >/dev/null 2>&1; fi
    if [ -n "$pool" ]; then echo "export MTTPY_HOST_CPUS=$pool"; fi
    if [ -n "$gpus" ]; then echo "export CUDA_VISIBLE_DEVICES=$gpus"; fi
    if [ "$SLURM_MTTPY_CPUS_PER_RANK" -gt 1 ]; then echo "export SLURM_CPUS_PER_TASK=$SLURM_MTTPY_CPUS_PER_RANK"; fi
    exit 0
fi
if [ -n "$cpus" ]; then taskset -cp "$cpus" $$ >/dev/null 2>&1; fi
if [ -n "$gpus" ]; then export CUDA_VISIBLE_DEVICES="$gpus"; fi
shift
# mpirun looks for a bare name in the working folder too.
case $1 in */*) ;; *) if [ -f "./$1" ] && [ -x "./$1" ]; then program=./$1; shift; set -- "$program" "$@"; fi ;; esac
exec "$@"
