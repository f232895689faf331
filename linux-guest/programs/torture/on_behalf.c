// SPDX-License-Identifier: GPL-2.0-or-later
/* Paths on which the kernel or a device reaches a mapped page for the process. */
#include "torture.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static ssize_t copy_in(int pipe_end, const struct iovec *data)
{
	return writev(pipe_end, data, 1);
}

static ssize_t lend_pages(int pipe_end, const struct iovec *data)
{
	return vmsplice(pipe_end, data, 1, 0);
}

static void pipe_mapping(const struct range *range, ssize_t (*send)(int, const struct iovec *))
{
	struct iovec data = { map_and_wait(range, PROT_READ, MAP_SHARED), range->length };
	int ends[2];

	check(pipe(ends), "pipe");
	check(fcntl(ends[1], F_SETPIPE_SZ, MAX_RANGE), "F_SETPIPE_SZ");
	check_count(send(ends[1], &data), range->length, range->path_name);
	nap();
	read_fully(ends[0], buffer, range->length);
	verify(range, buffer);
	close(ends[0]);
	close(ends[1]);
	unmap_range(range, data.iov_base);
}

void by_system_call(const struct range *range)
{
	pipe_mapping(range, copy_in);
}

void by_vmsplice(const struct range *range)
{
	pipe_mapping(range, lend_pages);
}

/* The kernel compares a futex with page faults disabled. */
void by_futex(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ, MAP_SHARED);
	uint32_t other = 0;

	for (size_t at = 0; at < range->length; at += PAGE) {
		uint64_t word = expected_word(range->file, range->offset + at, 0);
		long result = syscall(SYS_futex, mapping + at, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0,
				      &other, (uint32_t)(word >> 32));

		if (result == -1 && errno == EAGAIN)
			corrupt(range->path_name, range->file, range->offset + at,
				*(uint64_t *)(mapping + at), word);
		check(result, "futex");
	}
	verify(range, mapping);
	unmap_range(range, mapping);
}

void by_get_user_pages(const struct range *range)
{
	struct iovec from = { map_and_wait(range, PROT_READ, MAP_SHARED), range->length };
	struct iovec to = { buffer, range->length };

	check_count(process_vm_readv(getpid(), &to, 1, &from, 1, 0), range->length,
		    "process_vm_readv");
	verify(range, buffer);
	unmap_range(range, from.iov_base);
}

/* The disk reads the mapped pages itself, and writes them back into our buffer. */
void by_direct_io(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ, MAP_SHARED);
	int scratch = check(open(scratch_name, O_RDWR | O_CREAT | O_DIRECT, 0600), scratch_name);

	check_count(pwrite(scratch, mapping, range->length, 0), range->length, "direct write");
	check_count(pread(scratch, buffer, range->length, 0), range->length, "direct read");
	verify(range, buffer);
	close(scratch);
	unmap_range(range, mapping);
}
