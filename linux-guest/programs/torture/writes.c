// SPDX-License-Identifier: GPL-2.0-or-later
/* Paths that change a file, while other processes go on reading it. */
#include "torture.h"

#define MAX_WRITE_BLOCKS 24

void create_file(const char *name, int file)
{
	int fd = check(open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600), name);

	for (size_t offset = 0; offset < FILE_BYTES; offset += MAX_RANGE) {
		for (size_t at = 0; at < MAX_RANGE; at += BLOCK)
			fill_block(buffer + at, file, offset + at, 0);
		check_count(write(fd, buffer, MAX_RANGE), MAX_RANGE, name);
	}
	check(fsync(fd), name);
	close(fd);
}

void begin_generation(int file, char *data, size_t offset, size_t length)
{
	for (size_t at = 0; at < length; at += BLOCK)
		fill_block(data + at, file, offset + at,
			   ++ledger->begun[file][(offset + at) / BLOCK]);
}

void finish_generation(int file, size_t offset, size_t length)
{
	for (size_t block = offset / BLOCK; block < (offset + length) / BLOCK; block++)
		ledger->finished[file][block] = ledger->begun[file][block];
}

static void rewrite(const struct range *range, size_t offset, size_t length)
{
	begin_generation(range->file, buffer, offset, length);
	check_count(pwrite(range->fd, buffer, length, offset), length, "pwrite");
	finish_generation(range->file, offset, length);
}

/* Chooses some blocks of the range; returns their length. */
static size_t choose_blocks(const struct range *range, size_t *at)
{
	size_t length = (1 + random_below(MAX_WRITE_BLOCKS)) * BLOCK;

	*at = random_below(range->length / BLOCK) * BLOCK;
	return MIN(length, range->length - *at);
}

/* Dirty or written back, the pages must now show the new generation and no other. */
void verify_rewritten(const struct range *range)
{
	struct range now = *range;

	for (size_t block = 0; block < FILE_BLOCKS; block++)
		now.oldest[block] = ledger->finished[range->file][block];
	if (random_below(2))
		sync_file(range);
	nap();
	read_and_verify(&now);
}

void by_write(const struct range *range)
{
	size_t at, length = choose_blocks(range, &at);

	read_and_verify(range);
	nap();
	rewrite(range, range->offset + at, length);
	verify_rewritten(range);
}

/* Fault-around must make each page stable here, since any may be stored into. */
void by_shared_mapping(const struct range *range)
{
	size_t at, length = choose_blocks(range, &at);
	char *mapping;

	read_and_verify(range);
	nap();
	mapping = map_and_wait(range, PROT_READ | PROT_WRITE, MAP_SHARED);
	begin_generation(range->file, mapping + at, range->offset + at, length);
	finish_generation(range->file, range->offset + at, length);
	unmap_range(range, mapping);
	verify_rewritten(range);
}

/* Cuts the file inside a page, of which the kernel must keep one part and clear the other. */
void by_truncation(const struct range *range)
{
	struct range tail = *range;
	const uint64_t *words = (uint64_t *)buffer;
	size_t kept = (1 + random_below(PAGE / BLOCK - 1)) * BLOCK;

	tail.offset = FILE_BYTES - tail.length;
	read_and_verify(&tail);
	nap();
	check(ftruncate(tail.fd, tail.offset + kept), "ftruncate");
	check(ftruncate(tail.fd, FILE_BYTES), "ftruncate");
	check_count(pread(tail.fd, buffer, PAGE, tail.offset), PAGE, "pread");
	verify_part(&tail, buffer, tail.offset, kept);
	for (size_t at = kept; at < PAGE; at += sizeof(*words)) {
		if (words[at / sizeof(*words)])
			corrupt(tail.path_name, tail.file, tail.offset + at,
				words[at / sizeof(*words)], 0);
	}
	rewrite(&tail, tail.offset + kept, tail.length - kept);
	verify_rewritten(&tail);
}
