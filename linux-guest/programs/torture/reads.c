// SPDX-License-Identifier: GPL-2.0-or-later
/* Paths that find a page by looking it up in the page cache. */
#include "torture.h"

#include <sys/sendfile.h>
#include <sys/socket.h>

/* Fits in a pipe or a socket, so that one process can be at both ends. */
#define CHUNK (64UL << 10)

void read_and_verify(const struct range *range)
{
	check_count(pread(range->fd, buffer, range->length, range->offset), range->length, "pread");
	verify(range, buffer);
}

void by_read(const struct range *range)
{
	read_and_verify(range);
	nap();
	read_and_verify(range);
}

static ssize_t splice_out(int out, int in, off_t *offset, size_t length)
{
	return splice(in, offset, out, NULL, length, 0);
}

/* The pages wait in the channel for a while, and must not be discarded there. */
static void pass_through(const struct range *range, const int ends[2],
			 ssize_t (*send)(int out, int in, off_t *offset, size_t length))
{
	off_t offset = range->offset;

	for (size_t done = 0, sent; done < range->length; done += sent) {
		sent = check(send(ends[1], range->fd, &offset, MIN(CHUNK, range->length - done)),
			     range->path_name);
		if (!done)
			nap();
		read_fully(ends[0], buffer + done, sent);
	}
	verify(range, buffer);
	close(ends[0]);
	close(ends[1]);
}

void by_splice(const struct range *range)
{
	int ends[2];

	check(pipe(ends), "pipe");
	pass_through(range, ends, splice_out);
}

void by_sendfile(const struct range *range)
{
	int ends[2];

	check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	pass_through(range, ends, sendfile);
}

/* Runs a program whose own text and libraries are being discarded. */
void by_program(const struct range *range)
{
	char count[32];
	int ends[2];
	pid_t child;

	snprintf(count, sizeof(count), "count=%zu", range->length / PAGE);
	check(lseek(range->fd, range->offset, SEEK_SET), "lseek");
	check(pipe(ends), "pipe");
	child = check(fork(), "fork");
	if (!child) {
		dup2(range->fd, STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		check(execlp("dd", "dd", "bs=4096", "status=none", count, NULL), "dd");
	}
	close(ends[1]);
	read_fully(ends[0], buffer, range->length);
	close(ends[0]);
	wait_for_child(child);
	verify(range, buffer);
}

void by_migration(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ, MAP_SHARED);
	int compact = check(open("/proc/sys/vm/compact_memory", O_WRONLY), "compact_memory");

	check_count(write(compact, "1", 1), 1, "compact_memory");
	close(compact);
	verify(range, mapping);
	unmap_range(range, mapping);
}
