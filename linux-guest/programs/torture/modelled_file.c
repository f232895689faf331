// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random system calls on a file of the worker's own, checked against an array.
 *
 * A byte that is not zero has its offset's mark in its upper half. So a second
 * process, which cannot know what the file holds by now, still sees a misplaced one.
 */
#include "torture.h"

#include <err.h>

#define MOST_BYTES	(128UL << 10)
#define MOST_AT_ONCE	(24UL << 10)
#define CALLS		12

static int file_number, file_fd, direct_fd;
/* Zero beyond the size. */
static uint8_t *model;
static size_t size;
static const char *path_name;

static uint8_t mark_of(size_t offset)
{
	return (offset + offset / 16 + offset / PAGE * 5) << 4;
}

static void compare(const void *data, size_t offset, size_t length)
{
	const uint8_t *bytes = data;

	ledger->bytes_verified += length;
	if (!memcmp(bytes, model + offset, length))
		return;
	for (size_t at = 0; at < length; at++) {
		if (bytes[at] != model[offset + at])
			corrupt(path_name, file_number, offset + at, bytes[at], model[offset + at]);
	}
	errx(1, "corruption seen by %s: bytes changed while they were compared", path_name);
}

static size_t within_size(size_t offset, size_t length)
{
	return offset < size ? MIN(length, size - offset) : 0;
}

static void change_model(size_t offset, size_t length)
{
	uint8_t generation = 1 + random_below(15);

	for (size_t at = offset; at < offset + length; at++)
		model[at] = mark_of(at) | generation;
	if (length && size < offset + length)
		size = offset + length;
}

static void write_to(int fd, size_t offset, size_t length)
{
	change_model(offset, length);
	memcpy(buffer, model + offset, length);
	check_count(pwrite(fd, buffer, length, offset), length, "pwrite");
}

static void read_from(int fd, size_t offset, size_t length)
{
	check_count(pread(fd, buffer, length, offset), within_size(offset, length), "pread");
	compare(buffer, offset, within_size(offset, length));
}

static void call_write(size_t offset, size_t length)
{
	write_to(file_fd, offset, length);
}

static void call_read(size_t offset, size_t length)
{
	read_from(file_fd, offset, length);
}

static void call_direct_write(size_t offset, size_t length)
{
	write_to(direct_fd, offset & -PAGE, length & -PAGE);
}

static void call_direct_read(size_t offset, size_t length)
{
	read_from(direct_fd, offset & -PAGE, length & -PAGE);
}

static void call_mmap(size_t offset, size_t length)
{
	bool stores = random_below(2);
	uint8_t *mapping = mmap(NULL, MOST_BYTES, PROT_READ | (stores ? PROT_WRITE : 0),
				stores ? MAP_SHARED : MAP_PRIVATE, file_fd, 0);

	check((long)mapping, "mmap");
	length = within_size(offset, length);
	compare(mapping + offset, offset, length);
	nap();
	if (stores) {
		change_model(offset, length);
		memcpy(mapping + offset, model + offset, length);
	}
	compare(mapping + offset, offset, length);
	check(munmap(mapping, MOST_BYTES), "munmap");
}

static void call_truncate(size_t offset, size_t length)
{
	size = offset + length;
	memset(model + size, 0, MOST_BYTES - size);
	check(ftruncate(file_fd, size), "ftruncate");
}

static void call_fallocate(size_t offset, size_t length)
{
	int mode = random_below(2) ? FALLOC_FL_PUNCH_HOLE : FALLOC_FL_ZERO_RANGE;

	memset(model + offset, 0, length);
	check(fallocate(file_fd, mode | FALLOC_FL_KEEP_SIZE, offset, length), "fallocate");
}

static void call_fadvise(size_t offset, size_t length)
{
	posix_fadvise(file_fd, offset, length,
		      random_below(2) ? POSIX_FADV_DONTNEED : POSIX_FADV_WILLNEED);
}

static void call_sync(size_t offset, size_t length)
{
	if (random_below(2))
		check(fdatasync(file_fd), "fdatasync");
	else
		check(sync_file_range(file_fd, offset, length, SYNC_FILE_RANGE_WRITE), "sync_file_range");
	nap();
}

typedef void call(size_t offset, size_t length);

static void make_calls(const struct range *range, call *const *calls, size_t count)
{
	path_name = range->path_name;
	for (int i = 0; i < CALLS; i++) {
		size_t length = 1 + random_below(MOST_AT_ONCE);

		calls[random_below(count)](random_below(MOST_BYTES - length + 1), length);
	}
	call_read(0, MOST_BYTES);
}

void create_modelled_file(const char *name, int file)
{
	file_number = file;
	file_fd = check(open(name, O_RDWR | O_CREAT | O_TRUNC, 0600), name);
	direct_fd = reopen_direct(file_fd);
	model = map_anonymous(MOST_BYTES, MAP_PRIVATE);
}

void by_random_calls(const struct range *range)
{
	static call *const calls[] = {
		call_write, call_write, call_read, call_direct_write, call_direct_read, call_mmap,
		call_mmap, call_truncate, call_fallocate, call_fadvise, call_sync, call_sync,
	};

	make_calls(range, calls, ARRAY_SIZE(calls));
}

static void read_anywhere(int fd)
{
	size_t offset = random_below(MOST_BYTES) & -PAGE;
	const uint8_t *bytes = (uint8_t *)buffer;
	size_t length;

	check(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE), "sync_file_range");
	length = check(pread(random_below(3) ? fd : direct_fd, buffer, MOST_AT_ONCE, offset), "pread");
	for (size_t at = 0; at < length; at += 1 + random_below(64)) {
		if (bytes[at] && (bytes[at] & 0xf0) != mark_of(offset + at))
			corrupt(path_name, file_number, offset + at, bytes[at], mark_of(offset + at));
	}
}

/* Truncation and holes, while another process reads the file and writes it back. */
void by_cuts_during_io(const struct range *range)
{
	static call *const calls[] = { call_write, call_truncate, call_fallocate, call_read };
	pid_t child;

	path_name = range->path_name;
	child = start_repeating(read_anywhere, file_fd);
	make_calls(range, calls, ARRAY_SIZE(calls));
	stop_repeating(child);
}
