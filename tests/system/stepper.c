// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Maps a file, waits until a FIFO is opened, and then single-steps loads from
 * the mapping. Prints how many steps ended where they had begun.
 *
 * usage: stepper FILE FIFO
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOADS		4
#define STRIDE		(128 << 10)
#define PSW_ADDRESS	8

static void load_from_each(const volatile char *mapping)
{
	for (int i = 0; i < LOADS; i++)
		(void)mapping[i * STRIDE];
}

static void be_stepped(const char *file, const char *fifo)
{
	const char *mapping = mmap(NULL, LOADS * STRIDE, PROT_READ, MAP_PRIVATE,
				   open(file, O_RDONLY), 0);

	load_from_each(mapping);
	dprintf(STDOUT_FILENO, "mapped\n");
	open(fifo, O_RDONLY);
	ptrace(PTRACE_TRACEME, 0, NULL, NULL);
	raise(SIGSTOP);
	load_from_each(mapping);
	_exit(0);
}

int main(int argc, char **argv)
{
	pid_t child = fork();
	int status, repeated = 0;
	long previous = 0;

	if (!child)
		be_stepped(argv[1], argv[2]);
	while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
		long address = ptrace(PTRACE_PEEKUSER, child, PSW_ADDRESS, NULL);

		repeated += address == previous;
		previous = address;
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
	}
	printf("%d repeated\n", repeated);
	return 0;
}
