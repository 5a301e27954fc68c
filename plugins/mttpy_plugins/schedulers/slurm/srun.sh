# Stands in for $srun, to fit its options to the test's share, which is in SLURM_HOSTFILE and its relatives.
#
# From Slurm 23.11, srun refuses -N beside that file. And a step that names its CPUs gets them from Slurm, which does
# not know of the other tests' cores, so such options are left out where the prolog gives the same.
nodes=
distribution=
in_options=1
left=$#
while [ "$left" -gt 0 ]; do
    word=$1
    shift
    left=$((left - 1))
    case $in_options:$word in
    1:-[ABcCdDeFGiJLmMnNopqrStTwWx] | 1:--nodes | 1:--ntasks | 1:--ntasks-per-* | 1:--cpus-per-task | 1:--cpu[-_]bind | \
        1:--distribution | 1:--mpi | 1:--nodelist | 1:--input | 1:--output | 1:--error | 1:--export | 1:--time | \
        1:--job-name | 1:--partition | 1:--chdir | 1:--mem | 1:--mem-per-cpu)
        # Its value is the next word.
        if [ "$left" -gt 0 ] && [ "$word" = "${word%=*}" ] && [ -n "$1" ]; then
            case $word in --*) word=$word=$1 ;; *) word=$word$1 ;; esac
            shift
            left=$((left - 1))
        fi
        ;;
    1:-- | 1:[!-]*) in_options= ;;
    esac
    value=${word#-[Nc]}
    value=${value#--*=}
    case $in_options:$word in
    1:-N* | 1:--nodes=*)
        nodes=${value#*-}
        [ "$nodes" != "$SLURM_JOB_NUM_NODES" ] || continue
        ;;
    1:-m* | 1:--distribution=*) distribution=$word ;;
    1:--exact | 1:--exclusive | 1:--cpu[-_]bind=cores | 1:--cpu[-_]bind=threads)
        [ -z "${SLURM_MTTPY_SHARES-}" ] || continue
        ;;
    1:-c* | 1:--cpus-per-task=*)
        if [ -n "${SLURM_MTTPY_SHARES-}" ]; then
            if [ "$value" -le "$SLURM_MTTPY_CPUS_PER_RANK" ] 2>/dev/null; then continue; fi
            unset SLURM_MTTPY_SHARES SLURM_CPU_BIND
        fi
        ;;
    1:--cpu[-_]bind=none) ;;
    1:--cpu[-_]bind=* | 1:--hint=*) unset SLURM_MTTPY_SHARES ;;
    esac
    set -- "$@" "$word"
done

# The file also fixes the order of the ranks. A list takes its place, unless a later option brings one of its own.
nodes=${nodes:-$SLURM_JOB_NUM_NODES}
if [ "$nodes" != "$SLURM_JOB_NUM_NODES" ] || [ -n "$distribution" ]; then
    set -- --nodelist="$(echo "$SLURM_JOB_NODELIST" | cut -d, -f "1-$nodes")" "$@"
fi
exec "$srun" "$@"
