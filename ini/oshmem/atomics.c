/* Atomic operations on the symmetric heap, or with the argument `static` on static data. */
#include "check.h"

#ifndef WORD
#define WORD long
#endif

enum { ROUNDS = 10, COUNTER = 0, TICKETS, WINNER, WINS, MAILBOX, WORDS };

static WORD static_data[WORDS];

int main(int argc, char **argv)
{
    start();
    WORD *word = argc > 1 && strcmp(argv[1], "static") == 0 ? static_data : (WORD *)symmetric(WORDS);

    /* The tickets add up to 0 + 1 + ... only if none is handed out twice. */
    long drawn = 0, total = (long)ROUNDS * npes;
    for (int round = 0; round < ROUNDS; round++)
        drawn += shmem_atomic_fetch_inc(&word[COUNTER], 0);
    shmem_atomic_add(&word[TICKETS], drawn, 0);

    if (shmem_atomic_compare_swap(&word[WINNER], 0, me + 1, 0) == 0)
        shmem_atomic_inc(&word[WINS], 0);

    EXPECT(shmem_atomic_swap(&word[MAILBOX], pattern(me, 0), right), 0);
    shmem_barrier_all();

    EXPECT(shmem_atomic_fetch(&word[COUNTER], 0), total);
    EXPECT(shmem_atomic_fetch(&word[TICKETS], 0), total * (total - 1) / 2);
    EXPECT(shmem_atomic_fetch(&word[WINS], 0), 1);
    EXPECT(word[MAILBOX], pattern(left, 0));
    return finish();
}
