// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Paths on which the kernel or a device stores into a pinned page of a file,
 * while another process writes that page back. The page is then clean, and is
 * dirtied again without a fault.
 */
#include "torture.h"

#include <sys/uio.h>

/* The block layer dirties its pages from a work item, after the read has returned. */
#define LATE_TRIES	100
#define LATE_US		100000

static void write_back(int fd)
{
	check(fdatasync(fd), "fdatasync");
	usleep(2000);
}

/* Returns the scratch file, with the range's next generation on disk and not in the cache. */
static int stage_next_generation(const struct range *range)
{
	int scratch = check(open(scratch_name, O_RDWR | O_CREAT | O_DIRECT, 0600), scratch_name);

	begin_generation(range->file, buffer, range->offset, range->length);
	check_count(pwrite(scratch, buffer, range->length, 0), range->length, "direct write");
	return scratch;
}

static bool disk_has(const struct range *range, int direct, const char *mapping)
{
	sync_file(range);
	check_count(pread(direct, buffer, range->length, range->offset), range->length, "direct read");
	return !memcmp(buffer, mapping, range->length);
}

static void store_while_pinned(const struct range *range,
			       void (*store)(int scratch, char *mapping, size_t length))
{
	int direct = reopen_direct(range->fd), scratch, tries = 0;
	struct range now = *range;
	char *mapping;
	pid_t child;

	/* Pages that have just been written back are on the kernel's list to lose their buffers. */
	read_and_verify(range);
	check_count(pwrite(range->fd, buffer, range->length, range->offset), range->length, "pwrite");
	sync_file(range);

	scratch = stage_next_generation(range);
	child = start_repeating(write_back, range->fd);
	mapping = map_range(range, PROT_READ | PROT_WRITE, MAP_SHARED);
	store(scratch, mapping, range->length);
	stop_repeating(child);

	while (!disk_has(range, direct, mapping) && ++tries < LATE_TRIES)
		usleep(LATE_US);
	finish_generation(range->file, range->offset, range->length);
	for (size_t block = 0; block < FILE_BLOCKS; block++)
		now.oldest[block] = ledger->finished[range->file][block];
	verify(&now, buffer);
	unmap_range(range, mapping);
	verify_rewritten(range);
	close(scratch);
	close(direct);
}

/* Each page of the source needs a read of its own, which keeps the target pinned for long. */
static void copy_from_cold_mapping(int scratch, char *mapping, size_t length)
{
	struct iovec from = { mmap(NULL, length, PROT_READ, MAP_PRIVATE, scratch, 0), length };
	struct iovec to = { mapping, length };

	check((long)from.iov_base, "mmap");
	check(madvise(from.iov_base, length, MADV_RANDOM), "MADV_RANDOM");
	check_count(process_vm_writev(getpid(), &from, 1, &to, 1, 0), length, "process_vm_writev");
	check(munmap(from.iov_base, length), "munmap");
}

static void read_directly(int scratch, char *mapping, size_t length)
{
	check_count(pread(scratch, mapping, length, 0), length, "direct read");
}

void by_pinned_mapping(const struct range *range)
{
	store_while_pinned(range, copy_from_cold_mapping);
}

void by_direct_io_into_mapping(const struct range *range)
{
	store_while_pinned(range, read_directly);
}
