#!/bin/sh
# Starts a rank that was built with a sanitizer. The options that it inherits come last, and so win.
here=${0%/*}
export ASAN_OPTIONS="suppressions=$here/asan.supp:${ASAN_OPTIONS-}"
export LSAN_OPTIONS="suppressions=$here/lsan.supp:print_suppressions=0:${LSAN_OPTIONS-}"
export TSAN_OPTIONS="suppressions=$here/tsan.supp:${TSAN_OPTIONS-}"
export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS-}"
# Under ThreadSanitizer, UCX's memory hooks crash, and PMIx cannot map its shared memory where it must.
export UCX_MEM_EVENTS="${UCX_MEM_EVENTS-no}"
export PMIX_MCA_gds="${PMIX_MCA_gds-hash}"
exec "$@"
