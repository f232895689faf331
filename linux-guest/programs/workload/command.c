// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the user's command once. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static pid_t spawn(const char *script, int output)
{
	char *argv[] = { "sh", "-c", (char *)script, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	errno = posix_spawn(&pid, "/bin/sh", &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return errno ? -1 : pid;
}

/*
 * Reads the output to its end, or until the client gives up. Returns whether it
 * was the expected text, followed by nothing but newlines.
 */
static bool read_output(int output, const char *expected, int client, pid_t pid)
{
	struct pollfd fds[] = { { .fd = output, .events = POLLIN },
				{ .fd = client, .events = POLLRDHUP } };
	char bytes[PAGE_BYTES];
	bool same = true;

	for (;;) {
		ssize_t length;

		if (poll(fds, 2, -1) < 0 || fds[1].revents) {
			kill(-pid, SIGKILL);
			return false;
		}
		length = read(output, bytes, sizeof(bytes));
		if (length <= 0)
			return same && !expected[strspn(expected, "\n")];
		for (ssize_t i = 0; same && i < length; i++)
			same = bytes[i] == (*expected ? *expected++ : '\n');
	}
}

enum outcome command_run(const char *script, const char *expected, int client, int *status)
{
	int output[2], ending;
	bool as_expected;
	pid_t pid;

	if (pipe2(output, O_CLOEXEC))
		return FAILED;
	pid = spawn(script, output[1]);
	close(output[1]);
	as_expected = pid > 0 && read_output(output[0], expected, client, pid);
	close(output[0]);
	if (pid < 0 || waitpid(pid, &ending, 0) < 0)
		return FAILED;
	*status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
	if (*status)
		return FAILED;
	if (as_expected || !*expected)
		return INTACT;
	warnx("the command's output is not the expected one");
	return WRONG;
}
