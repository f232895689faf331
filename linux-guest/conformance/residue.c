// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs beside the witness: no frame or slot may arrive with another guest's contents. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

/* QEMU loads its firmware into the last megabytes of storage. */
#define FIRMWARE	(STORAGE_SIZE - 4 * MIB)

static void check_zero(const char *rule)
{
	u64 soiled = 0;

	for (u64 page = FIRST_TEST_PAGE; page < FIRMWARE; page += PAGE_SIZE) {
		essa(SET_STABLE, page);
		soiled += !is_zero(page);
		/* A changed page has to be written out. */
		store(page, 0);
	}
	expect(soiled, 0, rule);
}

void test(void)
{
	check_zero("untouched pages are zero");
	check_zero("they are still zero after paging");
	for (u64 page = FIRST_TEST_PAGE; page < FIRMWARE; page += PAGE_SIZE)
		essa(page & PAGE_SIZE ? SET_UNUSED : SET_VOLATILE, page);
	check_zero("discarded pages come back as zeros");
	release(FIRST_TEST_PAGE, STORAGE_SIZE - PAGE_SIZE);
	check_zero("released pages come back as zeros");
	expect(cp("CPSIM PAGE WITNESS 100000"), 3, "class G cannot examine another guest's page");
	expect(cp("CPSIM STEAL WITNESS 0-END"), 3, "class G cannot steal it either");
}
