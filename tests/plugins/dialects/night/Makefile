all:
	$(CC) status.c -o status
	mkdir -p pt2pt environment other
	for name in pt2pt/fine pt2pt/good pt2pt/bad pt2pt/unwanted environment/absent environment/abort \
		environment/final other/slow; do cp status $$name; done
clean:
