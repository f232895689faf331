// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fills more pages than there are frames, leaves copies of its contents in frames and slots
 * that it gives back, and checks the rest for as long as the guest NEIGHBOR runs.
 */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

#define KEPT_END	(12 * MIB)

void test(void)
{
	u64 wrong = 0;

	for (u64 page = FIRST_TEST_PAGE; page < STORAGE_SIZE; page += PAGE_SIZE)
		fill(page);
	release(KEPT_END, 20 * MIB);
	for (u64 page = 20 * MIB; page < STORAGE_SIZE; page += PAGE_SIZE)
		essa(page & PAGE_SIZE ? SET_UNUSED : SET_VOLATILE, page);

	cp_must("XAUTOLOG NEIGHBOR");
	for (bool last = false; !last; await_external(0, 100)) {
		last = cp("QUERY NEIGHBOR");
		for (u64 page = FIRST_TEST_PAGE; page < KEPT_END; page += PAGE_SIZE)
			wrong += !is_filled(page);
	}
	expect(wrong, 0, "the other guest keeps its contents, and CP keeps answering it");
}
