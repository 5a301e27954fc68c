/* Broadcast, reductions, collection and all-to-all. */
#include "check.h"

enum { COUNT = 8 };

static long psync[SHMEM_SYNC_SIZE], work[COUNT + SHMEM_REDUCE_MIN_WRKDATA_SIZE];

int main(void)
{
    start();
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
        psync[i] = SHMEM_SYNC_VALUE;
    long *mine = symmetric(COUNT * npes), *result = symmetric(COUNT * npes);
    for (int i = 0; i < COUNT * npes; i++)
        mine[i] = pattern(me, i);
    shmem_barrier_all();

    shmem_broadcast64(result, mine, COUNT, 0, 0, 0, npes, psync);
    for (int i = 0; me != 0 && i < COUNT; i++)
        EXPECT(result[i], pattern(0, i));
    shmem_barrier_all();

    shmem_long_sum_to_all(result, mine, COUNT, 0, 0, npes, work, psync);
    for (int i = 0; i < COUNT; i++)
        EXPECT(result[i], npes * (pattern(0, i) + pattern(npes - 1, i)) / 2);
    shmem_barrier_all();

    shmem_long_max_to_all(result, mine, COUNT, 0, 0, npes, work, psync);
    for (int i = 0; i < COUNT; i++)
        EXPECT(result[i], pattern(npes - 1, i));
    shmem_barrier_all();

    shmem_fcollect64(result, mine, COUNT, 0, 0, npes, psync);
    for (int i = 0; i < COUNT * npes; i++)
        EXPECT(result[i], pattern(i / COUNT, i % COUNT));
    shmem_barrier_all();

    shmem_alltoall64(result, mine, COUNT, 0, 0, npes, psync);
    for (int i = 0; i < COUNT * npes; i++)
        EXPECT(result[i], pattern(i / COUNT, me * COUNT + i % COUNT));
    return finish();
}
