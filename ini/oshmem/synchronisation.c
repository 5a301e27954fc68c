/* Data sent before a fence has arrived when the flag sent after it has, and a barrier completes earlier puts. */
#include "check.h"

enum { ROUNDS = 10, COUNT = 512 };

int main(void)
{
    start();
    long *data = symmetric(COUNT), *flag = symmetric(1), *visited = symmetric(1), payload[COUNT];
    for (long round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++)
            payload[i] = pattern(me, round * COUNT + i);
        shmem_long_put(data, payload, COUNT, right);
        shmem_fence();
        shmem_long_p(flag, round, right);
        shmem_long_wait_until(flag, SHMEM_CMP_EQ, round);
        for (int i = 0; i < COUNT; i++)
            EXPECT(data[i], pattern(left, round * COUNT + i));

        shmem_long_p(visited, round, left);
        shmem_barrier_all();
        EXPECT(*visited >= round, 1);
    }
    return finish();
}
