// SPDX-License-Identifier: GPL-2.0-or-later
/* Paths on which a process reaches a page through its own page tables. */
#include "torture.h"

char *map_range(const struct range *range, int protection, int flags)
{
	char *mapping = mmap(NULL, range->length, protection, flags, range->fd, range->offset);

	check((long)mapping, "mmap");
	return mapping;
}

/* Returns a mapping whose pages are present, and by now perhaps discarded. */
char *map_and_wait(const struct range *range, int protection, int flags)
{
	char *mapping = map_range(range, protection, flags);

	verify(range, mapping);
	nap();
	return mapping;
}

void unmap_range(const struct range *range, void *mapping)
{
	check(munmap(mapping, range->length), "munmap");
}

void by_mapping(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ, MAP_SHARED);

	verify(range, mapping);
	unmap_range(range, mapping);
}

/* A write fault does no fault-around, so it looks up each page by itself. */
void by_page_fault(const struct range *range)
{
	char *mapping = map_range(range, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	read_and_verify(range);
	nap();
	check(madvise(mapping, range->length, MADV_POPULATE_WRITE), "MADV_POPULATE_WRITE");
	verify(range, mapping);
	unmap_range(range, mapping);
}

/* Stores what is there already, without loading it first. */
static void store_in_page(const struct range *range, char *mapping, size_t at)
{
	size_t offset = range->offset + at;

	*(volatile uint64_t *)(mapping + at) =
		expected_word(range->file, offset, range->oldest[offset / BLOCK]);
}

void by_copy_on_write(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	for (size_t at = 0; at < range->length; at += PAGE)
		store_in_page(range, mapping, at);
	verify(range, mapping);
	unmap_range(range, mapping);
}

void by_fork(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	pid_t child;

	/* fork() copies a mapping's page tables only if it holds a private page. */
	store_in_page(range, mapping, 0);
	child = check(fork(), "fork");
	verify(range, mapping);
	if (!child)
		_exit(0);
	wait_for_child(child);
	unmap_range(range, mapping);
}

void by_mlock(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ, MAP_SHARED);

	check(mlock(mapping, range->length), "mlock");
	nap();
	verify(range, mapping);
	unmap_range(range, mapping);
}

/* Advice about one page of a large folio splits the folio. */
void by_split(const struct range *range)
{
	char *mapping = map_and_wait(range, PROT_READ, MAP_SHARED);
	size_t at = random_below(range->length / PAGE) * PAGE;

	check(madvise(mapping + at, PAGE, MADV_COLD), "MADV_COLD");
	verify(range, mapping);
	unmap_range(range, mapping);
}
