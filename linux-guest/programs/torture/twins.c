// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pages that a host can merge. Each starts as a copy of one of a few pages of
 * the read-only files, so it has twins in this guest and in the other. All
 * workers share them, so that one CPU reads what another has had copied.
 */
#include "torture.h"

#define TWIN_PAGES	256
#define PAGE_BLOCKS	(PAGE / BLOCK)
/* The originals are the first pages of each file. */
#define ORIGINALS	4
#define PAGES_PER_TURN	16

static struct twin {
	atomic_flag taken;
	/* For each block: which file it is a copy of, and how the CPU has changed it since. */
	int file[PAGE_BLOCKS];
	_Atomic uint8_t generation[PAGE_BLOCKS];
} *twins;
static char *pages;

static size_t origin_of(size_t page, size_t block)
{
	return page % ORIGINALS * PAGE + block * BLOCK;
}

static void store_block(size_t page, size_t block, int file, uint8_t generation)
{
	twins[page].file[block] = file;
	twins[page].generation[block] = generation;
	fill_block(pages + page * PAGE + block * BLOCK, file, origin_of(page, block), generation);
}

static void store_page(size_t page, int file)
{
	for (size_t block = 0; block < PAGE_BLOCKS; block++)
		store_block(page, block, file, 0);
}

void create_twins(void)
{
	twins = map_anonymous(TWIN_PAGES * sizeof(*twins), MAP_SHARED);
	pages = map_anonymous(TWIN_PAGES * PAGE, MAP_SHARED);
	for (size_t page = 0; page < TWIN_PAGES; page++)
		store_page(page, page % READ_ONLY_FILES);
}

static void verify_twin(const struct range *range, size_t page, const char *data)
{
	struct twin *twin = &twins[page];

	for (size_t block = 0; block < PAGE_BLOCKS; block++)
		verify_block(range->path_name, data + block * BLOCK, twin->file[block],
			     origin_of(page, block), twin->generation[block],
			     &twin->generation[block]);
	ledger->bytes_verified += PAGE;
}

/* The disk stores one block, so the copy has to keep the others. */
static void read_block_from_disk(const struct range *range, size_t page, size_t block)
{
	check_count(pread(range->fd, pages + page * PAGE + block * BLOCK, BLOCK,
			  origin_of(page, block)), BLOCK, "direct read");
	twins[page].file[block] = range->file;
	twins[page].generation[block] = 0;
}

static void write_to_disk(const struct range *range, size_t page)
{
	int scratch = check(open(scratch_name, O_RDWR | O_CREAT | O_DIRECT, 0600), scratch_name);

	check_count(pwrite(scratch, pages + page * PAGE, PAGE, 0), PAGE, "direct write");
	check_count(pread(scratch, buffer, PAGE, 0), PAGE, "direct read");
	verify_twin(range, page, buffer);
	close(scratch);
}

static void use(const struct range *range, size_t page)
{
	size_t block = random_below(PAGE_BLOCKS);

	verify_twin(range, page, pages + page * PAGE);
	switch (random_below(8)) {
	case 0:
		store_block(page, block, range->file, 1 + random_below(255));
		break;
	case 1:
		read_block_from_disk(range, page, block);
		break;
	case 2:
		write_to_disk(range, page);
		break;
	case 3 ... 5:
		store_page(page, range->file);
		break;
	}
	verify_twin(range, page, pages + page * PAGE);
}

void by_twin_pages(const struct range *range)
{
	check(fcntl(range->fd, F_SETFL, O_DIRECT), "O_DIRECT");
	for (int turn = 0; turn < PAGES_PER_TURN; turn++) {
		size_t page = random_below(TWIN_PAGES);

		if (atomic_flag_test_and_set(&twins[page].taken))
			continue;
		use(range, page);
		atomic_flag_clear(&twins[page].taken);
	}
}
