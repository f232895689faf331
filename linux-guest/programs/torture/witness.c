// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A few anonymous pages whose frame numbers the host is told, so that it can
 * page out test data and nothing else. A host that loses pages is then caught
 * by a comparison, before it has had the chance to crash the kernel.
 */
#include "torture.h"

#define WITNESS_BYTES	(WITNESS_PAGES * PAGE)
#define WITNESS_NUMBER	(FILES + WORKERS)
#define CHECK_US	500000
#define PAGEMAP_FRAME	((1UL << 55) - 1)

static void publish_frames(const char *witness)
{
	int pagemap = check(open("/proc/self/pagemap", O_RDONLY), "pagemap");
	uint64_t entries[WITNESS_PAGES];
	off_t first = (uintptr_t)witness / PAGE * sizeof(*entries);

	check_count(pread(pagemap, entries, sizeof(entries), first), sizeof(entries), "pagemap");
	close(pagemap);
	for (int page = 0; page < WITNESS_PAGES; page++)
		ledger->witness_frames[page] = entries[page] & PAGEMAP_FRAME;
}

void watch_witness(void)
{
	static const _Atomic uint8_t generation;
	char *witness = map_anonymous(WITNESS_BYTES, MAP_PRIVATE);

	for (size_t at = 0; at < WITNESS_BYTES; at += BLOCK)
		fill_block(witness + at, WITNESS_NUMBER, at, generation);
	publish_frames(witness);
	for (;;) {
		for (size_t at = 0; at < WITNESS_BYTES; at += BLOCK)
			verify_block("witness", witness + at, WITNESS_NUMBER, at, generation,
				     &generation);
		ledger->witness_checks++;
		usleep(CHECK_US);
	}
}
