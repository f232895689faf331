// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Brings files into the page cache as Apache would, without the network.
 *
 * usage: prime DIRECTORY
 *
 * Each line of standard input names a file. An empty line is echoed once the
 * files before it have been read.
 *
 * sendfile() takes the same path through readahead as a request does, so it
 * leaves folios of the same sizes, equally referenced. POSIX_FADV_WILLNEED
 * would leave single pages. /dev/null never looks at the bytes.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static void read_file(const char *name, int sink)
{
	int file = open(name, O_RDONLY);
	struct stat status;
	off_t done = 0;

	if (file < 0 || fstat(file, &status))
		err(1, "%s", name);
	while (done < status.st_size) {
		ssize_t sent = sendfile(sink, file, &done, status.st_size - done);

		if (sent < 0)
			err(1, "%s", name);
		if (!sent)
			errx(1, "%s: ends early", name);
	}
	close(file);
}

int main(int argc, char **argv)
{
	int sink = open("/dev/null", O_WRONLY);
	char line[256];

	if (argc != 2)
		errx(2, "usage: prime DIRECTORY");
	if (sink < 0)
		err(1, "/dev/null");
	if (chdir(argv[1]))
		err(1, "%s", argv[1]);
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		if (*line)
			read_file(line, sink);
		else if (write(STDOUT_FILENO, "\n", 1) != 1)
			err(1, "standard output");
	}
	return 0;
}
