/* What every program of the suite shares. Each exits 0 only if all its data was right on every PE. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int me, npes, left, right; /* this PE, their number, and its neighbours in a ring */

#define EXPECT(got, wanted) expect((long)(got), (long)(wanted), #got, __FILE__, __LINE__)

static inline void expect(long got, long wanted, const char *what, const char *file, int line)
{
    if (got != wanted) {
        fprintf(stderr, "%s:%d: error on PE %d: %s is %ld, expected %ld\n", file, line, me, what, got, wanted);
        exit(1);
    }
}

/* A value that differs for each PE and place, so that misdirected data is noticed. */
static inline long pattern(int pe, long place)
{
    return 1000003L * (pe + 1) + place;
}

/* Zeroed longs on the symmetric heap. Open MPI's shmem_calloc zeroes after its barrier, which can wipe a first put. */
static inline long *symmetric(size_t count)
{
    long *memory = shmem_malloc(count * sizeof(long));
    EXPECT(memory != NULL, 1);
    memset(memory, 0, count * sizeof(long));
    shmem_barrier_all();
    return memory;
}

static inline void start(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    left = (me + npes - 1) % npes;
    right = (me + 1) % npes;
    /* A launcher that does not match the library starts lone PEs, which would pass without communicating. */
    const char *launched = getenv("MTT_TEST_NP");
    if (launched)
        EXPECT(npes, atoi(launched));
}

static inline int finish(void)
{
    shmem_barrier_all();
    if (me == 0)
        printf("# data verified on %d PEs\n", npes);
    fflush(stdout);
    shmem_finalize();
    return 0;
}
