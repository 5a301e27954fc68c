#!/bin/sh
# Starts a rank that was built with a sanitizer. The options that it inherits come last, and so win.
here=${0%/*}
# The suppressions of leaks need whole stacks, and an MPI has no frame pointers.
stacks=fast_unwind_on_malloc=0:malloc_context_size=64
export ASAN_OPTIONS="suppressions=$here/asan.supp:$stacks:${ASAN_OPTIONS-}"
export LSAN_OPTIONS="suppressions=$here/lsan.supp:print_suppressions=0:${LSAN_OPTIONS-}"
export TSAN_OPTIONS="suppressions=$here/tsan.supp:${TSAN_OPTIONS-}"
export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS-}"
# Under ThreadSanitizer, memory hooks crash, and PMIx cannot map its shared memory. libtool keeps the program in .libs.
if grep -qs __tsan_init "$1" "${1%/*}/.libs/${1##*/}"; then
    export UCX_MEM_EVENTS="${UCX_MEM_EVENTS-no}"
    export OMPI_MCA_memory="${OMPI_MCA_memory-^patcher}"
    export PMIX_MCA_gds="${PMIX_MCA_gds-hash}"
fi
exec "$@"
