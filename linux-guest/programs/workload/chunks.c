// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A chunk's words form an arithmetic series, whose start depends on the server,
 * the chunk and how often it has been written. So a page that is zeroed, stale
 * or another's does not pass, and no two pages can be merged by accident.
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

#include "workload.h"

#define STRIDE		0x9e3779b97f4a7c15ULL
#define PAGE_WORDS	(PAGE_BYTES / sizeof(uint64_t))
#define LOCKS		257

static struct state {
	uint32_t generation;
	bool exists;
} *states;

static pthread_mutex_t locks[LOCKS];

void chunks_init(void)
{
	states = calloc(data.chunks + data.file_chunks, sizeof(*states));
	if (!states)
		err(1, "%zu chunks", data.chunks);
	for (size_t i = 0; i < LOCKS; i++)
		pthread_mutex_init(&locks[i], NULL);
}

void chunk_lock(size_t chunk)
{
	pthread_mutex_lock(&locks[chunk % LOCKS]);
}

void chunk_unlock(size_t chunk)
{
	pthread_mutex_unlock(&locks[chunk % LOCKS]);
}

bool chunk_exists(size_t chunk)
{
	return states[chunk].exists;
}

void chunk_forget(size_t chunk)
{
	states[chunk].exists = false;
}

static uint64_t mix(uint64_t value)
{
	value = (value + 1) * 0xd6e8feb86659fd93ULL;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93ULL;
	return value ^ value >> 32;
}

static uint64_t first_word(size_t chunk)
{
	if (chunk < data.alike)
		return mix(chunk);
	return mix(mix(mix(data.seed) ^ chunk) ^ states[chunk].generation);
}

static bool page_holds(const uint64_t *words, uint64_t value)
{
	uint64_t difference = 0;

#pragma GCC unroll 16
	for (size_t i = 0; i < PAGE_WORDS; i++, value += STRIDE)
		difference |= words[i] ^ value;
	return !difference;
}

static void fill_page(uint64_t *words, uint64_t value)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < PAGE_WORDS; i++, value += STRIDE)
		words[i] = value;
}

enum outcome chunk_check(size_t chunk, const void *bytes)
{
	const uint64_t *words = bytes, first = first_word(chunk);

	for (size_t at = 0; at < data.chunk_bytes / sizeof(*words); at += PAGE_WORDS) {
		if (!page_holds(words + at, first + at * STRIDE)) {
			warnx("page %zu of chunk %zu has wrong contents", at / PAGE_WORDS, chunk);
			return WRONG;
		}
	}
	return INTACT;
}

enum outcome chunk_renew(size_t chunk, void *bytes)
{
	enum outcome outcome = chunk_exists(chunk) ? chunk_check(chunk, bytes) : INTACT;
	uint64_t *words = bytes, first;

	if (chunk < data.alike && chunk_exists(chunk) && outcome == INTACT)
		return INTACT;
	states[chunk].generation++;
	states[chunk].exists = true;
	first = first_word(chunk);
	for (size_t at = 0; at < data.chunk_bytes / sizeof(*words); at += PAGE_WORDS)
		fill_page(words + at, first + at * STRIDE);
	return outcome;
}
