/* A counter that is read and written without atomics keeps every update only if the lock excludes. */
#include "check.h"

enum { ROUNDS = 10 };

int main(void)
{
    start();
    long *lock = symmetric(1), *counter = symmetric(1);
    for (int round = 0; round < ROUNDS; round++) {
        shmem_set_lock(lock);
        shmem_long_p(counter, shmem_long_g(counter, 0) + 1, 0);
        shmem_quiet();
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    EXPECT(shmem_long_g(counter, 0), ROUNDS * npes);
    return finish();
}
