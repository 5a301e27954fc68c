# Stands in for $srun, to fit its options to the test's share, which is in SLURM_HOSTFILE and its relatives.
# $with_values has the long options whose value may be the next word.
#
# From Slurm 23.11, srun refuses -N beside that file. And a step that names its CPUs gets them from Slurm, which does
# not know of the other tests' cores, so such options are left out where the prolog gives the same.
takes_a_value() {
    case $1 in -[ABcCdDeFGiJLmMnNopqrStTwWx] | --cpu[-_]bind | --ntasks-per-*[!0-9]) return 0 ;; esac
    case " $with_values " in *" $1 "*) return 0 ;; esac
    return 1
}

# Does the prolog give the same as this binding?
is_one_slot_each() {
    for part in $(echo "$1" | tr , ' '); do
        case $part in cores | threads | verbose | v | quiet | q) ;; *) return 1 ;; esac
    done
}

if [ -n "${SLURM_MTTPY_SHARES-}" ] && [ "${SLURM_CPU_BIND-}" != none ] && is_one_slot_each "${SLURM_CPU_BIND-}"; then
    export SLURM_CPU_BIND=none
fi
nodes=
distribution=
in_options=1
left=$#
while [ "$left" -gt 0 ]; do
    word=$1
    shift
    left=$((left - 1))
    case $in_options:$word in
    1:-[EHlOQsuvXZ]?*) # a flag, with more options in the same word
        set -- "-${word#-?}" "$@" "${word%"${word#-?}"}"
        left=$((left + 1))
        continue
        ;;
    1:-- | 1:[!-]*) in_options= ;;
    1:-*)
        if [ "$left" -gt 0 ] && [ -n "$1" ] && takes_a_value "$word"; then
            case $word in --*) word=$word=$1 ;; *) word=$word$1 ;; esac
            shift
            left=$((left - 1))
        fi
        ;;
    esac
    value=${word#-[Nc]}
    value=${value#--*=}
    case $in_options:$word in
    1:-N* | 1:--nodes=*)
        nodes=${value#*-}
        [ "$nodes" != "$SLURM_JOB_NUM_NODES" ] || continue
        ;;
    1:-m* | 1:--distribution=*) distribution=$word ;;
    1:--exact | 1:--exclusive) [ -z "${SLURM_MTTPY_SHARES-}" ] || continue ;;
    1:-c* | 1:--cpus-per-task=*)
        if [ -n "${SLURM_MTTPY_SHARES-}" ]; then
            if [ "$value" -le "$SLURM_MTTPY_CPUS_PER_RANK" ] 2>/dev/null; then continue; fi
            unset SLURM_MTTPY_SHARES SLURM_CPU_BIND
        fi
        ;;
    1:--cpu[-_]bind=*none*) ;;
    1:--cpu[-_]bind=*)
        if [ -n "${SLURM_MTTPY_SHARES-}" ] && is_one_slot_each "$value"; then continue; fi
        unset SLURM_MTTPY_SHARES
        ;;
    1:--hint=*) unset SLURM_MTTPY_SHARES ;;
    esac
    set -- "$@" "$word"
done

# The file also fixes the order of the ranks. A list takes its place, unless a later option brings one of its own.
nodes=${nodes:-$SLURM_JOB_NUM_NODES}
if [ "$nodes" != "$SLURM_JOB_NUM_NODES" ] || [ -n "$distribution" ]; then
    set -- --nodelist="$(echo "$SLURM_JOB_NODELIST" | cut -d, -f "1-$nodes")" "$@"
fi
exec "$srun" "$@"
