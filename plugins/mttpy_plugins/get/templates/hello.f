! Valid in fixed and in free form.
      program hello
      {binding}
      integer rank, n, e
      call MPI_Init(e)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
      call MPI_Comm_size(MPI_COMM_WORLD, n, e)
      print *, 'Hello from rank', rank, 'of', n
      call MPI_Finalize(e)
      end
