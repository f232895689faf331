// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory that no file backs. It stays stable, so the host has to page it. */
#include "torture.h"

#define ARENA_BYTES (4UL << 20)

static char *arena;
/* Arenas are numbered after the files, so that no two hold the same words. */
static int number;
static _Atomic uint8_t generations[ARENA_BYTES / BLOCK];

void create_arena(int worker)
{
	arena = map_anonymous(ARENA_BYTES, MAP_PRIVATE);
	number = FILES + worker;
	for (size_t at = 0; at < ARENA_BYTES; at += BLOCK)
		fill_block(arena + at, number, at, 0);
}

/* Some pages are changed and some are not: a host may keep its copy of the latter. */
void by_anonymous_memory(const struct range *range)
{
	size_t start = random_below((ARENA_BYTES - range->length) / PAGE + 1) * PAGE;

	for (size_t at = start; at < start + range->length; at += BLOCK) {
		_Atomic uint8_t *generation = &generations[at / BLOCK];

		verify_block(range->path_name, arena + at, number, at, *generation, generation);
		if (!random_below(8))
			fill_block(arena + at, number, at, ++*generation);
	}
	ledger->bytes_verified += range->length;
}
