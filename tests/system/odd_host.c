// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded into CP, this makes the host misbehave. $ODD_PAGE_SIZE is its page
 * size. Reads and writes of a file wait while one exists with ".stuck" added to
 * its name. Each fdatasync of a file adds a byte to one with ".syncs" added.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *companion(int fd, const char *suffix)
{
	static __thread char name[PATH_MAX + 16];
	char link[32];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, name, PATH_MAX);
	strcpy(name + (length > 0 ? length : 0), suffix);
	return name;
}

static void wait_while_stuck(int fd)
{
	while (!access(companion(fd, ".stuck"), F_OK))
		usleep(10000);
}

ssize_t pread64(int fd, void *data, size_t length, off64_t offset)
{
	wait_while_stuck(fd);
	return syscall(SYS_pread64, fd, data, length, offset);
}

ssize_t pwrite64(int fd, const void *data, size_t length, off64_t offset)
{
	wait_while_stuck(fd);
	return syscall(SYS_pwrite64, fd, data, length, offset);
}

int fdatasync(int fd)
{
	int tally = open(companion(fd, ".syncs"), O_WRONLY | O_APPEND);

	if (tally >= 0 && write(tally, ".", 1) == 1)
		close(tally);
	return syscall(SYS_fdatasync, fd);
}

long sysconf(int name)
{
	const char *size = getenv("ODD_PAGE_SIZE");
	long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");

	return name == _SC_PAGESIZE && size ? atol(size) : real(name);
}
