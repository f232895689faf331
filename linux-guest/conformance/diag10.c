// SPDX-License-Identifier: GPL-2.0-or-later
/* DIAG X'10': release pages. */
#include "lib/pages.h"
#include "lib/report.h"

static void test_contents(void)
{
	static const enum state states[] = { Sr, Sp, Sz, Ur, Uz, Pr, Vr, Vz };
	u64 page;

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		page = page_in(states[i]);
		release(page, page);
		essa(SET_STABLE, page);
		check(state_of(page) == Sz && is_zero(page),
		      format("a released %s page has no frame, and reads as zeros",
			     name_of(states[i])));
	}
	page = page_on_dasd();
	expect(release(page, page).cc, 3, "the condition code survives");
	check(is_zero(page), "a page released from DASD reads as zeros");
	fill(page);
	steal(page);
	check(is_filled(page), "a released page can be used again");
}

static void test_range(void)
{
	u64 below = page_in(Sr), first = page_in(Sr), last = page_in(Sp), above = page_in(Sr);

	release(first, last);
	check(is_zero(first) && is_zero(last), "the range includes both its ends");
	check(is_filled(below) && is_filled(above), "its neighbours keep their contents");
}

static void test_exceptions(void)
{
	u64 page = page_in(Sr);

	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), release(page, page)), PRIVILEGED_OPERATION,
	       "it is privileged");
	expect(EXCEPTION_OF(release(page + 8, page + PAGE_SIZE)), SPECIFICATION,
	       "the start must be aligned");
	expect(EXCEPTION_OF(release(page, page + 8)), SPECIFICATION, "the end must be aligned");
	expect(EXCEPTION_OF(release(page, page - PAGE_SIZE)), SPECIFICATION,
	       "the end must not precede the start");
	expect(EXCEPTION_OF(release(PAGE_SIZE, PAGE_SIZE)), SPECIFICATION,
	       "the low 8 KiB cannot be released");
	expect(EXCEPTION_OF(release(page, STORAGE_SIZE)), ADDRESSING,
	       "the range must end within storage");
	expect(EXCEPTION_OF(release(page, -PAGE_SIZE)), ADDRESSING, "the range does not wrap");
	check(is_filled(page), "a refused range releases nothing");
}

static void test_prefixing(void)
{
	u64 prefix = STORAGE_SIZE / 2, spare = PAGE_SIZE + 0x800;
	bool lowcore_kept, absolute_released;

	store(spare, 1);
	memcpy((void *)prefix, NULL, 2 * PAGE_SIZE);
	set_prefix(prefix);
	release(prefix, prefix + PAGE_SIZE);
	lowcore_kept = load(spare) == 1;
	absolute_released = load(prefix + spare) == 0;
	memcpy((void *)prefix, NULL, 2 * PAGE_SIZE);
	set_prefix(0);
	check(lowcore_kept && absolute_released, "addresses are real: prefixing applies");
}

static void test_next_instruction(void)
{
	u64 page = page_in(Sr);

	asm volatile("diag %0,%0,0x10; mvghi 0(%0),1" : : "a" (page) : "memory");
	check(load(page) == 1 && !load(page + 8), "a store by the very next instruction is kept");
}

void test(void)
{
	test_contents();
	test_range();
	test_exceptions();
	test_prefixing();
	test_next_instruction();
}
