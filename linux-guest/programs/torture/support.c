// SPDX-License-Identifier: GPL-2.0-or-later
/* System calls that must succeed, and seeded choices. */
#include "torture.h"

#include <err.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static uint64_t random_state;

long check(long result, const char *what)
{
	if (result == -1)
		err(1, "%s", what);
	return result;
}

void check_count(long result, size_t expected, const char *what)
{
	if ((size_t)check(result, what) != expected)
		errx(1, "%s moved %ld bytes, not %zu", what, result, expected);
}

void seed_random(uint64_t seed)
{
	random_state = seed;
}

uint64_t random_below(uint64_t limit)
{
	random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (random_state >> 33) % limit;
}

/* Gives the host time to discard. Short naps make the discard race with what follows. */
void nap(void)
{
	usleep(random_below(1000UL << random_below(8)));
}

void *map_anonymous(size_t length, int sharing)
{
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | sharing, -1, 0);

	check((long)memory, "mmap");
	return memory;
}

void read_fully(int fd, char *data, size_t length)
{
	while (length) {
		size_t got = check(read(fd, data, length), "read");

		if (!got)
			errx(1, "the data ended %zu bytes early", length);
		data += got;
		length -= got;
	}
}

void wait_for_child(pid_t child)
{
	int status;

	check(waitpid(child, &status, 0), "waitpid");
	if (status)
		errx(1, "a child process ended with wait status %#x", status);
}

int reopen_direct(int fd)
{
	char name[32];

	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	return check(open(name, O_RDWR | O_DIRECT), name);
}

/* In a child process, beside whatever the caller does next. */
pid_t start_repeating(void (*step)(int fd), int fd)
{
	pid_t child = check(fork(), "fork");

	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		step(fd);
}

void stop_repeating(pid_t child)
{
	int status;

	kill(child, SIGKILL);
	check(waitpid(child, &status, 0), "waitpid");
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		errx(1, "a child process ended with wait status %#x", status);
}
