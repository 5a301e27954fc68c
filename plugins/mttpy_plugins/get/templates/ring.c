/* Each rank's number travels once round the ring, and is checked at every hop. Valid as C and as C++. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size, token, hop;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    token = rank;
    for (hop = 1; hop <= size; hop++) {
        MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        if (token != (rank + size - hop) % size) {
            fprintf(stderr, "error: rank %d got %d at hop %d\n", rank, token, hop);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    if (rank == 0)
        printf("The ring of %d is whole\n", size);
    MPI_Finalize();
    return 0;
}
