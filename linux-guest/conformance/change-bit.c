// SPDX-License-Identifier: GPL-2.0-or-later
/* Potentially volatile pages: a changed one is paged out, an unchanged one discarded. */
#include "lib/disk.h"
#include "lib/pages.h"
#include "lib/report.h"

static u64 unchanged_page(void)
{
	u64 page = page_in(Pr);

	set_changed(page, false);
	return page;
}

static void expect_discarded(u64 page, const char *event)
{
	expect(is_changed(page), false, "%s leaves the change bit off", event);
	steal(page);
	expect(state_of(page), Vz, "after %s, Pr is discarded", event);
}

static void expect_preserved(u64 page, const char *event)
{
	u64 word = load(page);

	expect(is_changed(page), true, "%s sets the change bit", event);
	steal(page);
	check(state_of(page) == Sp && load(page) == word,
	      format("after %s, Pr is paged out and keeps its contents", event));
}

static void test_cpu(void)
{
	u64 page = unchanged_page();

	load(page);
	expect_discarded(page, "a fetch");

	page = unchanged_page();
	store(page, 1);
	expect_preserved(page, "a store");

	page = unchanged_page();
	load(page);
	store(page, 1);
	expect_preserved(page, "a store through the TLB entry of a fetch");

	page = unchanged_page();
	set_changed(page, true);
	expect_preserved(page, "SSKE");

	page = page_in(Sr);
	set_changed(page, false);
	steal(page);
	load(page);
	essa(SET_POTENTIALLY_VOLATILE, page);
	expect_discarded(page, "paging out and in");

	page = page_on_dasd();
	load(page);
	essa(SET_POTENTIALLY_VOLATILE, page);
	expect_preserved(page, "a store before paging out and in");
}

static void test_devices(void)
{
	u64 page = unchanged_page();

	check(sense_id(page) && load(page) >> 56 == SENSE_ID_MARK && load(page) != ~page,
	      "a channel program stores into Pr");
	expect_preserved(page, "a channel program's store");

	page = unchanged_page();
	check(read_disk(page) && load(page) == DISK_WORD, "a disk read stores into Pr");
	expect_preserved(page, "a disk read");

	page = page_on_dasd();
	check(read_disk(page) && load(page) == DISK_WORD, "a disk read stores into Sp");

	page = unchanged_page();
	check(write_disk(page), "a disk write fetches from Pr");
	expect_discarded(page, "a disk write");

	page = page_on_dasd();
	write_disk(page);
	memset((void *)page, 0, PAGE_SIZE);
	check(read_disk(page) && is_filled(page), "a disk write fetches the contents of Sp");
}

static void test_refused_store(enum state state)
{
	u64 page = page_in(state);

	check(!sense_id(page) && state_of(page) == state,
	      format("a channel program's store into %s fails", name_of(state)));
}

/* The branch starts a new block, so that the first store's TLB entry is still there. */
static void test_store_straight_after_sske(void)
{
	u64 page = page_in(Pr);

	asm volatile("	j	0f\n"
		     "	nopr\n"
		     "0:	mvi	0(%0),1\n"
		     "	sske	%1,%0\n"
		     "	mvi	0(%0),2" : : "a" (page), "d" (0) : "cc", "memory");
	steal(page);
	expect(state_of(page), Sp, "a store straight after SSKE turns the change bit on again");
}

void test(void)
{
	test_store_straight_after_sske();
	test_cpu();
	test_devices();
	test_refused_store(Uz);
	test_refused_store(Vz);
}
