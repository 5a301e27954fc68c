/* Contiguous, single, strided and non-blocking transfers, to the heap and to static data. */
#include "check.h"

enum { LONGEST = 1 << 15, STRIDE = 3, STRIDED = 16 };

static long static_data[LONGEST], local[LONGEST];

static void fill(long count)
{
    for (long i = 0; i < count; i++)
        local[i] = pattern(me, count + i);
}

static void contiguous(long *remote, long count)
{
    fill(count);
    shmem_long_put(remote, local, count, right);
    shmem_barrier_all();
    for (long i = 0; i < count; i++)
        EXPECT(remote[i], pattern(left, count + i));
    shmem_long_get(local, remote, count, me);
    EXPECT(local[count - 1], pattern(left, 2 * count - 1));
    shmem_long_get_nbi(local, remote, count, right);
    shmem_quiet();
    for (long i = 0; i < count; i++)
        EXPECT(local[i], pattern(me, count + i));
    shmem_barrier_all();
}

static void scattered(long *remote)
{
    fill(STRIDED);
    shmem_long_iput(remote, local, STRIDE, 1, STRIDED, right);
    shmem_long_p(&remote[1], pattern(me, -1), right);
    shmem_barrier_all();
    for (long i = 0; i < STRIDED; i++)
        EXPECT(remote[STRIDE * i], pattern(left, STRIDED + i));
    EXPECT(shmem_long_g(&remote[1], right), pattern(me, -1));
    shmem_barrier_all();
}

int main(void)
{
    start();
    long *targets[] = {symmetric(LONGEST), static_data};
    for (int target = 0; target < 2; target++) {
        for (long count = 1; count <= LONGEST; count *= 32)
            contiguous(targets[target], count);
        scattered(targets[target]);
    }
    return finish();
}
