! Each rank's number travels once round the ring, and is checked at
! every hop. The & in columns 73 and 6 suits fixed and free form.
      program ring
      {binding}
      integer rank, n, e, hop, next, prev, token
      call MPI_Init(e)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
      call MPI_Comm_size(MPI_COMM_WORLD, n, e)
      next = mod(rank + 1, n)
      prev = mod(rank + n - 1, n)
      token = rank
      do hop = 1, n
        call MPI_Sendrecv_replace(token, 1, MPI_INTEGER, next, 0,       &
     &       prev, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
        if (token .ne. mod(rank + n - hop, n)) then
          print *, 'error: rank', rank, 'got', token, 'at hop', hop
          call MPI_Abort(MPI_COMM_WORLD, 1, e)
        end if
      end do
      if (rank .eq. 0) print *, 'The ring of', n, 'is whole'
      call MPI_Finalize(e)
      end
