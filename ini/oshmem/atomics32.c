/* The atomic operations on 32-bit words. */
#define WORD int
#include "atomics.c"
