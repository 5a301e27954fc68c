/* The time of a completed put from the first PE to the last, by message size, in the layout of the OSU benchmarks. */
#include <time.h>

#include "check.h"

enum { LONGEST = 1 << 13, MOST_ROUNDS = 10000 };

static const double SECONDS_PER_SIZE = 0.02;
static long payload[LONGEST];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void put(long *target, long count)
{
    shmem_long_put(target, payload, count, npes - 1);
    shmem_quiet();
}

static double microseconds_per_put(long *target, long count)
{
    put(target, count); /* the first one connects */
    double began = now();
    int rounds = 0;
    do
        put(target, count);
    while (++rounds < MOST_ROUNDS && now() - began < SECONDS_PER_SIZE);
    return (now() - began) * 1e6 / rounds;
}

int main(void)
{
    start();
    long *target = symmetric(LONGEST);
    if (me == 0)
        printf("# OpenSHMEM Put Latency Test\n%-12s%16s\n", "# Size", "Latency (us)");
    for (long count = 1; count <= LONGEST; count *= 8) {
        for (long i = 0; i < count; i++)
            payload[i] = pattern(me, count + i);
        if (me == 0)
            printf("%-12ld%16.3f\n", count * (long)sizeof(long), microseconds_per_put(target, count));
        shmem_barrier_all();
        for (long i = 0; me == npes - 1 && i < count; i++)
            EXPECT(target[i], pattern(0, count + i));
        shmem_barrier_all();
    }
    return finish();
}
