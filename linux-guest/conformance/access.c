// SPDX-License-Identifier: GPL-2.0-or-later
/* What a CPU meets when it touches a page in each state. */
#include "lib/pages.h"
#include "lib/report.h"

#define BRANCH_TO_R14	0x07fe
#define LOAD_R2(value)	(0xa7290000UL | (value))

static void test_touch(enum state before, enum state after)
{
	u64 page = page_in(before);
	bool right = before == Sz ? is_zero(page) : is_filled(page);

	check(right && state_of(page) == after,
	      format("a fetch from %s succeeds and leaves %s", name_of(before), name_of(after)));
	page = page_in(before);
	store(page, 1);
	check(load(page) == 1 && state_of(page) == after,
	      format("a store into %s succeeds and leaves %s", name_of(before), name_of(after)));
}

static void test_refusal(enum state state, enum exception wanted)
{
	u64 before = page_in(Sr), page = page_in(state);
	const char *name = name_of(state);

	expect(EXCEPTION_OF(load(page)), wanted, "a fetch from %s raises X'%x'", name, (u64)wanted);
	expect(EXCEPTION_OF(store(page, 1)), wanted, "a store into %s does too", name);
	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), load(page)), wanted,
	       "so does a fetch from %s in problem state", name);
	expect(EXCEPTION_OF(store(page - 4, 1)), wanted, "so does a store that ends in %s", name);
	check(is_filled(before), format("that store changes nothing before the %s page", name));
	expect(state_of(page), state, "refused accesses leave %s alone", name);
}

static void make_stable(u64 page)
{
	essa(SET_STABLE, page);
}

static void test_discard_fault(void)
{
	u64 page = page_in(Vz), value = 5;

	EXCEPTION_OF(load(page + 0x128));
	expect(last_program.address & -PAGE_SIZE, page, "a discard fault names the page");
	discard_handler = make_stable;
	allow_exception();
	asm volatile("lg %0,0(%1)" : "+d" (value) : "a" (page) : "memory");
	check(exception_taken() == BLOCK_VOLATILITY && value == 0,
	      "a discard fault nullifies: the retried load reads zeros");
	discard_handler = NULL;
}

static void put_function(u64 page, u64 result)
{
	store(page, LOAD_R2(result) << 32 | BRANCH_TO_R14 << 16);
}

static u64 call(u64 page)
{
	return ((u64 (*)(void))page)();
}

static void restore_function(u64 page)
{
	make_stable(page);
	put_function(page, 2);
}

static void test_instruction_fetch(void)
{
	u64 page = fresh_page(), result;

	put_function(page, 1);
	call(page);
	steal(page);
	expect(call(page), 1, "code runs after it was paged out");
	essa(SET_VOLATILE, page);
	call(page);
	steal(page);
	discard_handler = restore_function;
	expect(EXCEPTION_OF(result = call(page)), BLOCK_VOLATILITY,
	       "running discarded code raises a discard fault");
	check(result == 2 && last_program.instruction == page, "the retry runs the new code");
	discard_handler = NULL;
}

void test(void)
{
	test_touch(Sr, Sr);
	test_touch(Sp, Sr);
	test_touch(Sz, Sr);
	test_touch(Ur, Ur);
	test_touch(Vr, Vr);
	test_touch(Pr, Pr);
	check(is_filled(page_on_dasd()), "a page comes back from DASD");
	test_refusal(Uz, ADDRESSING);
	test_refusal(Vz, BLOCK_VOLATILITY);
	test_discard_fault();
	test_instruction_fetch();
}
