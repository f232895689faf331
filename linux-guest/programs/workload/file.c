// SPDX-License-Identifier: GPL-2.0-or-later
/* Chunks in a file, for dirty and profile. The kernel decides when an update reaches the disk. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

#define NAME "table"

static int file;

void file_init(void)
{
	file = open(NAME, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (file < 0 || (errno = posix_fallocate(file, 0, data.file_chunks * data.chunk_bytes)) ||
	    (errno = posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM)))
		err(1, NAME);
}

static bool whole(ssize_t transferred)
{
	if (transferred >= 0)
		errno = EIO;
	return transferred == (ssize_t)data.chunk_bytes;
}

static enum outcome transfer(size_t chunk, void *bytes, bool update)
{
	off_t offset = (chunk - data.chunks) * data.chunk_bytes;
	enum outcome outcome;

	errno = ENODATA;
	if (chunk_exists(chunk) ? !whole(pread(file, bytes, data.chunk_bytes, offset)) : !update)
		return FAILED;
	if (!update)
		return chunk_check(chunk, bytes);
	outcome = chunk_renew(chunk, bytes);
	if (whole(pwrite(file, bytes, data.chunk_bytes, offset)))
		return outcome;
	chunk_forget(chunk);
	return FAILED;
}

static enum outcome work_on(size_t chunk, bool update)
{
	void *bytes = malloc(data.chunk_bytes);
	enum outcome outcome;

	if (!bytes)
		return FAILED;
	chunk += data.chunks;
	chunk_lock(chunk);
	outcome = transfer(chunk, bytes, update);
	chunk_unlock(chunk);
	free(bytes);
	return outcome;
}

enum outcome file_read(size_t chunk)
{
	return work_on(chunk, false);
}

enum outcome file_update(size_t chunk)
{
	return work_on(chunk, true);
}

enum outcome file_store(size_t chunk)
{
	enum outcome outcome = work_on(chunk, true);

	return outcome == INTACT && fdatasync(file) ? FAILED : outcome;
}
