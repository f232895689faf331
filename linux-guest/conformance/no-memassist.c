// SPDX-License-Identifier: GPL-2.0-or-later
/* A guest whose directory entry says OPTION NOMEMASSIST. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

void test(void)
{
	u64 page = fresh_page();

	check(cp_answers("QUERY MEMASSIST", "OFF       INACTIVE"), "MEMASSIST is off");
	expect(EXCEPTION_OF(state_of(page)), OPERATION, "ESSA does not exist");
	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), essa(8, STORAGE_SIZE)), OPERATION,
	       "that comes before ESSA's other exceptions");
	fill(page);
	release(page, page);
	check(is_zero(page), "DIAG X'10' works without it");
	cp_must("SET MEMASSIST ON\nSET MEMASSIST OFF");
	expect(EXCEPTION_OF(state_of(page)), OPERATION, "OFF is immediate while ESSA is unused");
	cp_must("SET MEMASSIST ON");
	expect(EXCEPTION_OF(state_of(page)), NO_EXCEPTION, "ON is immediate");
}
