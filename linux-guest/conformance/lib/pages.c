// SPDX-License-Identifier: GPL-2.0-or-later
#include "cp.h"
#include "pages.h"
#include "report.h"

#define CONTENT_MASK	3
#define KEY_CHANGED	2

/* The operation-request code is part of the instruction. */
#define ESSA_CASE(orc)								\
	case orc:								\
		asm volatile(".insn rrf,0xb9ab0000,%0,%1," #orc ",0"		\
			     : "=d" (before) : "d" (page) : "memory");		\
		break

enum state essa(u64 orc, u64 page)
{
	u64 before = 0;

	switch (orc) {
	ESSA_CASE(0); ESSA_CASE(1); ESSA_CASE(2); ESSA_CASE(3);
	ESSA_CASE(4); ESSA_CASE(5); ESSA_CASE(6); ESSA_CASE(7);
	ESSA_CASE(8); ESSA_CASE(9); ESSA_CASE(10); ESSA_CASE(11);
	ESSA_CASE(12); ESSA_CASE(13); ESSA_CASE(14); ESSA_CASE(15);
	}
	return before;
}

enum state state_of(u64 page)
{
	return essa(GET_STATE, page);
}

const char *name_of(enum state state)
{
	static const char *const names[] = {
		[Sr] = "Sr", [Sp] = "Sp", [Sz] = "Sz", [Ur] = "Ur",
		[Uz] = "Uz", [Pr] = "Pr", [Vr] = "Vr", [Vz] = "Vz",
	};

	return names[state];
}

u64 fresh_page(void)
{
	static u64 taken;

	return FIRST_TEST_PAGE + taken++ * PAGE_SIZE;
}

u64 page_in(enum state state)
{
	static const enum orc usages[] = {
		SET_STABLE, SET_UNUSED, SET_POTENTIALLY_VOLATILE, SET_VOLATILE
	};
	u64 page = fresh_page();

	if (state != Sz)
		fill(page);
	essa(usages[state >> 2], page);
	if (state & CONTENT_MASK)
		steal(page);
	if (state_of(page) != state)
		abandon("page %x is X'%x', not %s", page, (u64)state_of(page), name_of(state));
	return page;
}

static void order_steal(u64 page, const char *operand, u64 deadline)
{
	if (has_passed(deadline))
		abandon("CP did not steal page %x", page);
	cp_must(format("CPSIM STEAL * %x %s", page, operand));
}

/* CP leaves a page that may be in a TLB, so one order is not always enough. */
void steal(u64 page)
{
	u64 deadline = deadline_in(PATIENCE_MS);

	do
		order_steal(page, "", deadline);
	while (!(state_of(page) & CONTENT_MASK));
}

u64 page_on_dasd(void)
{
	u64 page = fresh_page(), deadline = deadline_in(PATIENCE_MS);

	fill(page);
	while (!cp_answers(format("CPSIM PAGE * %x", page), "IN=DASD"))
		order_steal(page, "DASD", deadline);
	return page;
}

struct diagnose release(u64 first, u64 last)
{
	return diagnose(0x10, first, 0, last, 0);
}

void fill(u64 page)
{
	for (u64 address = page; address < page + PAGE_SIZE; address += 8)
		store(address, ~address);
}

static bool holds(u64 page, u64 pattern_mask)
{
	for (u64 address = page; address < page + PAGE_SIZE; address += 8)
		if (load(address) != (~address & pattern_mask))
			return false;
	return true;
}

bool is_filled(u64 page)
{
	return holds(page, ~0UL);
}

bool is_zero(u64 page)
{
	return holds(page, 0);
}

u64 load(u64 address)
{
	u64 value = 0;

	asm volatile("lg %0,0(%1)" : "+d" (value) : "a" (address) : "memory");
	return value;
}

void store(u64 address, u64 value)
{
	asm volatile("stg %0,0(%1)" : : "d" (value), "a" (address) : "memory");
}

bool is_changed(u64 page)
{
	u64 key = 0;

	asm volatile("iske %0,%1" : "+d" (key) : "a" (page) : "memory");
	return key & KEY_CHANGED;
}

void set_changed(u64 page, bool changed)
{
	asm volatile("sske %0,%1" : : "d" (changed ? KEY_CHANGED : 0), "a" (page) : "cc", "memory");
}
