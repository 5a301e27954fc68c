OSHCC ?= oshcc
CFLAGS ?= -O1 -g -Wall
PROGRAMS = $(patsubst %.c,bin/%,$(wildcard *.c))

all: $(PROGRAMS)

bin/%: %.c check.h
	@mkdir -p bin
	$(OSHCC) $(CFLAGS) -o $@ $<

bin/atomics32: atomics.c
