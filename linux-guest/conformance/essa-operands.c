// SPDX-License-Identifier: GPL-2.0-or-later
/* ESSA's operands and exceptions. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

static void test_exceptions(void)
{
	u64 page = page_in(Sr);

	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), essa(SET_UNUSED, page)), PRIVILEGED_OPERATION,
	       "ESSA is privileged");
	for (u64 orc = 7; orc <= 15; orc++)
		expect(EXCEPTION_OF(essa(orc, page)), SPECIFICATION, "ORC %u is refused", orc);
	expect(state_of(page), Sr, "a refused ESSA leaves the state alone");
	expect(EXCEPTION_OF(state_of(STORAGE_SIZE - 1)), NO_EXCEPTION, "the last page has a state");
	expect(EXCEPTION_OF(state_of(STORAGE_SIZE)), ADDRESSING, "the page after it has none");
	expect(EXCEPTION_OF(essa(SET_UNUSED, 1UL << 63 | page)), ADDRESSING,
	       "all 64 bits of the address count");
	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), essa(8, STORAGE_SIZE)), PRIVILEGED_OPERATION,
	       "privilege is checked before the ORC");
	expect(EXCEPTION_OF(essa(8, STORAGE_SIZE)), SPECIFICATION,
	       "the ORC is checked before the address");
}

static void test_registers(void)
{
	u64 page = page_in(Sr), both = page;

	essa(SET_VOLATILE, page + PAGE_SIZE - 1);
	expect(state_of(page), Vr, "the low 12 bits of the address are ignored");
	asm volatile(".insn rrf,0xb9ab0000,%0,%0,0,0" : "+d" (both));
	expect(both, Vr, "R1 may be R2, and is replaced whole");
	for (u64 cc = 0; cc < 4; cc++) {
		u32 mask = cc << 28;

		asm volatile("	spm	%0\n"
			     "	.insn	rrf,0xb9ab0000,%1,%2,1,0\n"
			     "	ipm	%0" : "+&d" (mask), "=&d" (both) : "d" (page) : "cc");
		expect(mask >> 28, cc, "condition code %u survives", cc);
	}
}

static void test_absolute_address(void)
{
	u64 prefix = STORAGE_SIZE / 2;
	enum state low, high;

	memcpy((void *)prefix, NULL, 2 * PAGE_SIZE);
	essa(SET_VOLATILE, prefix + PAGE_SIZE);
	set_prefix(prefix);
	low = state_of(PAGE_SIZE);
	high = state_of(prefix + PAGE_SIZE);
	set_prefix(0);
	check(low == Sr && high == Vr, "the address is absolute: no prefixing applies");
}

void test(void)
{
	check(cp_answers("QUERY MEMASSIST", " INACTIVE"), "MEMASSIST is inactive until ESSA is used");
	expect(state_of(fresh_page()), Sz, "an untouched page is stable and zero");
	check(cp_answers("QUERY MEMASSIST", " ACTIVE"), "ESSA makes MEMASSIST active");
	test_exceptions();
	test_registers();
	test_absolute_address();
}
