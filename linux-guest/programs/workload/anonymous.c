// SPDX-License-Identifier: GPL-2.0-or-later
/* Chunks in anonymous memory, for memknobs, cycle and profile. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "workload.h"

static char *buffer;

static pthread_mutex_t extent_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t extent;		/* no chunk from here up exists */

void anonymous_init(void)
{
	buffer = mmap(NULL, data.chunks * data.chunk_bytes, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (buffer == MAP_FAILED)
		err(1, "cannot map the buffer");
}

enum outcome anonymous_write(size_t chunk)
{
	enum outcome outcome;

	chunk_lock(chunk);
	outcome = chunk_renew(chunk, buffer + chunk * data.chunk_bytes);
	chunk_unlock(chunk);

	pthread_mutex_lock(&extent_lock);
	if (extent <= chunk)
		extent = chunk + 1;
	pthread_mutex_unlock(&extent_lock);
	return outcome;
}

enum outcome anonymous_check(size_t chunk)
{
	enum outcome outcome = FAILED;

	chunk_lock(chunk);
	if (chunk_exists(chunk))
		outcome = chunk_check(chunk, buffer + chunk * data.chunk_bytes);
	else
		errno = ENODATA;
	chunk_unlock(chunk);
	return outcome;
}

/* Gives the rest back to the kernel, as free() does with a large allocation. */
enum outcome anonymous_keep(size_t chunks)
{
	enum outcome outcome = INTACT;

	pthread_mutex_lock(&extent_lock);
	while (extent > chunks) {
		chunk_lock(--extent);
		chunk_forget(extent);
		if (madvise(buffer + extent * data.chunk_bytes, data.chunk_bytes, MADV_DONTNEED))
			outcome = FAILED;
		chunk_unlock(extent);
	}
	pthread_mutex_unlock(&extent_lock);
	return outcome;
}
