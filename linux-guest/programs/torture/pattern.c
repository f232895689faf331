// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What every word of every file must hold. Seven bytes are a checksum of the
 * file's number and the word's offset, so a lost or misplaced page cannot pass.
 * The eighth is the block's generation, so neither can a stale one. Being a
 * single byte, it cannot be torn by a writer that runs at the same time.
 */
#include "torture.h"

#define BLOCK_WORDS	(BLOCK / sizeof(uint64_t))
/* The low byte of every multiple is zero, which leaves room for the generation. */
#define STEP		0x9e3779b97f4a7d00ULL

uint64_t expected_word(int file, size_t offset, uint8_t generation)
{
	return (((uint64_t)(file + 1) << 32) + offset / sizeof(uint64_t)) * STEP + generation;
}

void fill_block(void *block, int file, size_t offset, uint8_t generation)
{
	uint64_t word = expected_word(file, offset, generation);
	uint64_t *words = block;

	for (size_t i = 0; i < BLOCK_WORDS; i++, word += STEP)
		words[i] = word;
}

void corrupt(const char *path_name, int file, size_t offset, uint64_t found, uint64_t expected)
{
	ledger->corruptions++;
	fprintf(stderr, "corruption seen by %s: %s %d, offset %#zx holds %016lx, not %016lx\n",
		path_name, file < FILES || file >= FILES + WORKERS ? "file" : "arena", file, offset, found, expected);
	_exit(1);
}

/* Each word may be of any generation from `oldest` to whatever `newest` is by then. */
void verify_block(const char *path_name, const void *block, int file, size_t offset,
		  uint8_t oldest, const _Atomic uint8_t *newest)
{
	uint64_t expected = expected_word(file, offset, oldest);
	const volatile uint64_t *words = block;

	for (size_t i = 0; i < BLOCK_WORDS; i++, expected += STEP) {
		uint64_t found = words[i];

		if (found == expected)
			continue;
		if ((found ^ expected) >> 8 ||
		    (uint8_t)(found - oldest) > (uint8_t)(*newest - oldest))
			corrupt(path_name, file, offset + i * sizeof(found), found, expected);
	}
}

/* `data` is what was found at `offset` of the range's file. */
void verify_part(const struct range *range, const void *data, size_t offset, size_t length)
{
	for (size_t done = 0; done < length; done += BLOCK) {
		size_t block = (offset + done) / BLOCK;

		verify_block(range->path_name, (const char *)data + done, range->file,
			     offset + done, range->oldest[block], &ledger->begun[range->file][block]);
	}
	ledger->bytes_verified += length;
}

void verify(const struct range *range, const void *data)
{
	verify_part(range, data, range->offset, range->length);
}
