// SPDX-License-Identifier: GPL-2.0-or-later
/* Each kind of reset makes all pages stable, and ends IUCV and page-fault notices. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/pfault.h"
#include "lib/report.h"

#define MODIFIED_CLEAR	0
#define LOAD_NORMAL	1
#define LOAD_CLEAR	3

static const enum state states[] = { Sr, Sp, Sz, Ur, Uz, Pr, Vr, Vz };
static struct iucv_list interrupt;
static u64 token;

/* Yields the first of a run of pages, one in each state. */
static u64 prepare(void)
{
	u64 first = page_in(states[0]);
	u16 path;

	for (size_t i = 1; i < ARRAY_SIZE(states); i++)
		page_in(states[i]);
	iucv_declare(&interrupt);
	if (iucv_connect("*MSG    ", &path) || pfault(pfault_on(&token)))
		abandon("IUCV or page-fault notices did not start");
	cp_must("SET SMSG IUCV\nSMSG * STALE");
	return first;
}

static void verify(const char *reset, u64 first)
{
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		expect(state_of(first + i * PAGE_SIZE) >> 2, 0, "%s makes %s stable", reset,
		       name_of(states[i]));
	expect(iucv_declare(&interrupt), 0, "%s forgets the IUCV buffer", reset);
	iucv(IUCV_SET_MASK, &(struct iucv_list){ .mask = IUCV_ALL_ENABLED });
	expect(await_external(CR0_IUCV, 50), 0, "%s drops pending messages", reset);
	expect(pfault(pfault_off()), PFAULT_NOT_ACTIVE, "%s ends page-fault notices", reset);
}

static void test_resuming(const char *reset, u64 subcode)
{
	u64 first = prepare();

	diag308(subcode);
	verify(reset, first);
	check(is_filled(first) && is_filled(first + PAGE_SIZE),
	      format("%s keeps the contents of Sr and Sp", reset));
}

/* An IPL starts this image afresh, so the count of IPLs is left with CP, as reserved frames. */
static bool is_ipl(u64 number)
{
	return cp_answers("QUERY RESERVED", format("RSV=%u ", number));
}

static void count_ipl(u64 number)
{
	cp_must(format("SET RESERVED * %u", number));
}

/* The next IPL must be able to load the image, whatever state its pages were in. */
static void discard_part_of_image(void)
{
	static u8 spare[PAGE_SIZE] ALIGNED(PAGE_SIZE) = { 0x77 };

	if (load((u64)spare) >> 56 != 0x77)
		abandon("the image was not loaded into a page that had been discarded");
	essa(SET_VOLATILE, (u64)spare);
	steal((u64)spare);
}

static void test_after_cp_ipl(void)
{
	bool cleared = true;

	verify("CP's IPL", FIRST_TEST_PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		cleared &= is_zero(FIRST_TEST_PAGE + i * PAGE_SIZE);
	check(cleared, "CP's IPL clears storage");

	test_resuming("load normal", LOAD_NORMAL);
	test_resuming("modified clear", MODIFIED_CLEAR);

	state_of(0);
	cp_must("SET MEMASSIST OFF");
	check(cp_answers("QUERY MEMASSIST", "PENDING OFF") && !EXCEPTION_OF(state_of(0)),
	      "SET MEMASSIST OFF leaves an active guest its ESSA");
	diag308(LOAD_NORMAL);
	expect(EXCEPTION_OF(state_of(0)), OPERATION, "the next reset withdraws it");
}

void test(void)
{
	discard_part_of_image();
	if (is_ipl(2)) {
		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			fresh_page();
		test_after_cp_ipl();
		return;
	}
	if (is_ipl(1)) {
		verify("load clear", FIRST_TEST_PAGE);
		release(FIRST_TEST_PAGE, STORAGE_SIZE - PAGE_SIZE);
		prepare();
		count_ipl(2);
		cp("IPL");
	} else {
		prepare();
		count_ipl(1);
		diag308(LOAD_CLEAR);
	}
	await_external(0, PATIENCE_MS);
	abandon("the IPL did not happen");
}
