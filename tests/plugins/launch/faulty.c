/* A healthy MPI program, unless its argument names a fault for the last rank. */
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int shared;

static void overrun(void) { int *numbers = malloc(16); numbers[4] = 1; free(numbers); }
static void overflow(void) { volatile int most = INT_MAX; printf("%d\n", most + 1); }
static void leak(void) { for (int i = 0; i < 9; i++) memset(malloc(77), 0, 77); }
static void *racer(void *unused) { shared++; return unused; }

static void race(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, racer, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == size - 1) {
        if (!strcmp(argv[1], "overrun")) overrun();
        if (!strcmp(argv[1], "overflow")) overflow();
        if (!strcmp(argv[1], "leak")) leak();
        if (!strcmp(argv[1], "race")) race();
    }
    return MPI_Finalize();
}
