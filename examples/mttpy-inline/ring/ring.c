/* Passes a token round all ranks. Each adds one to it, and rank 0 checks the sum. */
// RUN: np=2 1
// RUN: np=3 50
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_SECONDS 60
#ifndef LOSE /* this much of the token, to see a test fail */
#define LOSE 0
#endif

int main(int argc, char **argv)
{
    int rank, size, token = 0, laps = argc > 1 ? atoi(argv[1]) : 1;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int hop = 0; hop < laps * size; hop++) {
        token += 1 - LOSE;
        MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    }
    if (rank == 0)
        printf("%d ranks, %d laps: token %d, expected %d\n", size, laps, token, laps * size);
    MPI_Finalize();
    return rank == 0 && token != laps * size;
}
