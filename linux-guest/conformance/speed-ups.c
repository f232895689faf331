// SPDX-License-Identifier: GPL-2.0-or-later
/* What our QEMU keeps or skips for speed must stay invisible. */
#include "lib/report.h"

#define SPACES		3
/* Each space maps its first megabyte to itself, and this page to a frame of its own. */
#define WINDOW		MIB
#define MARK		0x800
#define SEGMENT_INVALID	0x20
#define CR0_EXTERNAL_CALL	0x2000
#define BEAR_ENHANCEMENT	193
#define DAT_ENHANCEMENT		3
#define PSW_DAT		0x0400000000000000UL
#define DIVIDE		0x09
/* Beyond the reach of 24 bits. */
#define HIGH_WINDOW	(32 * MIB)
#define BREAKING_EVENT	(*(volatile u64 *)0x110)

static u64 segment_tables[SPACES][512] ALIGNED(4096);
static u64 identity_table[256] ALIGNED(2048);
static u64 window_tables[SPACES][256] ALIGNED(2048);
/* Frame n has n at MARK, and starts with a function that returns n. */
static u16 frames[SPACES + 2][PAGE_SIZE / 2] ALIGNED(4096);
static u16 other_lowcore[PAGE_SIZE] ALIGNED(8192);

/* The linker puts this at WINDOW. */
u64 second_megabyte(void);

/* A page of functions that run wherever it is mapped. Each takes and returns %r2. */
extern u16 own_address[], own_link[], dividing[], narrowing[], next_page[], patchable[];
extern u16 calling[], after_call[], last_instruction[];
asm(".pushsection .data\n"
    "	.balign	4096\n"
    "own_address:\n"
    "	ltgr	%r2,%r2\n"
    "	jz	0f\n"
    "	nopr	%r7\n"
    "0:	larl	%r2,own_address\n"
    "	br	%r14\n"
    "own_link:\n"
    "	lgr	%r1,%r14\n"
    "	bras	%r14,0f\n"
    "	lgr	%r2,%r14\n"
    "	br	%r1\n"
    "0:	br	%r14\n"
    "dividing:\n"
    "	ltgr	%r2,%r2\n"
    "	jz	0f\n"
    "	nopr	%r7\n"
    "0:	dsgr	%r0,%r2\n"
    "	br	%r14\n"
    "narrowing:\n"
    "	sam24\n"
    "	sam64\n"
    "	br	%r14\n"
    "next_page:\n"
    "	jg	own_address + 4096\n"
    "patchable:\n"
    "	lghi	%r2,1\n"
    "	br	%r14\n"
    "calling:\n"
    "	stmg	%r14,%r15,112(%r15)\n"
    "	aghi	%r15,-160\n"
    "	basr	%r14,%r2\n"
    "after_call:\n"
    "	lghi	%r2,1\n"
    "	lmg	%r14,%r15,272(%r15)\n"
    "	br	%r14\n"
    "	.org	own_address + 4094\n"
    "last_instruction:\n"
    "	nopr	%r7\n"
    ".popsection");
static u16 other_functions[PAGE_SIZE / 2] ALIGNED(4096);

static void build_spaces(void)
{
	for (u64 n = 0; n < ARRAY_SIZE(frames); n++) {
		u16 function[] = { 0xa729, n, 0x07fe };	/* lghi %r2,n; br %r14 */

		memcpy(frames[n], function, sizeof(function));
		frames[n][MARK / 2] = n;
	}
	for (u64 page = 0; page < ARRAY_SIZE(identity_table); page++)
		identity_table[page] = page * PAGE_SIZE;
	for (u64 space = 0; space < SPACES; space++) {
		for (u64 i = 0; i < ARRAY_SIZE(segment_tables[0]); i++)
			segment_tables[space][i] = SEGMENT_INVALID;
		segment_tables[space][0] = (u64)identity_table;
		segment_tables[space][1] = (u64)window_tables[space];
		segment_tables[space][HIGH_WINDOW / MIB] = (u64)window_tables[space];
		window_tables[space][0] = (u64)frames[space];
	}
}

static void enter(u64 space)
{
	u64 asce = (u64)segment_tables[space];
	u8 old_mask;

	asm volatile("lctlg 1,1,%1; stosm %0,0x04" : "=Q" (old_mask) : "Q" (asce) : "memory");
}

static void leave(void)
{
	u8 old_mask;

	asm volatile("stnsm %0,0xfb" : "=Q" (old_mask) : : "memory");
}

/* Often enough for the relative branch to be chained, and for the chain to be used. */
static __attribute__((noinline)) u64 call_window_directly(void)
{
	u64 first = second_megabyte();

	for (volatile int round = 0; round < 4; round++)
		if (second_megabyte() != first)
			return -1;
	return first;
}

static void expect_frame(u64 space, u64 frame, const char *when)
{
	u64 (*volatile window)(void) = second_megabyte;
	u64 fetched, executed, called;

	enter(space);
	called = call_window_directly();
	executed = window();
	fetched = *(volatile u16 *)(WINDOW + MARK);
	leave();
	expect(fetched, frame, "a fetch finds the right frame %s", when);
	expect(executed, frame, "a branch finds the right code %s", when);
	expect(called, frame, "a relative branch finds the right code %s", when);
}

static void test_address_spaces(void)
{
	expect_frame(0, 0, "in a first space");
	expect_frame(1, 1, "in a second space");
	expect_frame(0, 0, "back in the first");
	expect_frame(2, 2, "in a third");
	expect_frame(1, 1, "back in the second");

	asm volatile("ipte %0,%1" : : "a" (window_tables[2]), "a" (WINDOW) : "memory");
	window_tables[2][0] = (u64)frames[3];
	expect_frame(2, 3, "after IPTE for a space that was not attached");

	window_tables[1][0] = (u64)frames[4];
	asm volatile("ptlb" : : : "memory");
	expect_frame(1, 4, "after PTLB while the space was not attached");
}

/* Relative branches are chained to the first frame that they met, which was frame 0. */
static void test_chained_branches(void)
{
	expect_frame(0, 0, "in the first space again");
	asm volatile("ipte %0,%1" : : "a" (window_tables[0]), "a" (WINDOW) : "memory");
	window_tables[0][0] = (u64)frames[1];
	expect_frame(0, 1, "after IPTE for the space that was attached");

	window_tables[0][0] = (u64)frames[0];
	asm volatile("ptlb" : : : "memory");
	expect_frame(0, 0, "when the first frame is back");
	frames[0][1] = frames[0][MARK / 2] = 7;
	expect_frame(0, 7, "after a store into the code");
}

static void test_clearing_by_asce(void)
{
	window_tables[1][0] = (u64)frames[1];
	window_tables[2][0] = (u64)frames[2];
	asm volatile("ptlb" : : : "memory");
	expect_frame(1, 1, "before IDTE, in one space");
	expect_frame(2, 2, "before IDTE, in another");
	for (u64 space = 1; space <= 2; space++) {
		window_tables[space][0] = (u64)frames[space + 2];
		asm volatile(".insn rrf,0xb98e0000,0,%0,%1,0"
			     : : "a" (0x800UL), "a" (segment_tables[space]) : "memory");
	}
	expect_frame(2, 4, "after IDTE for the space that was attached");
	expect_frame(1, 3, "after IDTE for the space before it");
}

static u64 mapped(u64 page, const u16 *function)
{
	return page + (u64)function % PAGE_SIZE;
}

/* Calls a function in the problem state, which the first exception ends. */
static u64 as_program(u64 function, u64 argument)
{
	u64 result;
	u8 old_mask;

	allow_exception();
	set_psw(PSW_DAT | PSW_PROBLEM);
	result = ((u64 (*)(u64))function)(argument);
	asm volatile("stnsm %0,0xfb" : "=Q" (old_mask) : : "memory");
	leave();
	return result;
}

static void test_code_at_two_addresses(void)
{
	const u64 pages[] = { WINDOW + 2 * PAGE_SIZE, HIGH_WINDOW + 6 * PAGE_SIZE };

	window_tables[0][2] = window_tables[0][6] = (u64)own_address;
	window_tables[0][3] = (u64)frames[1];
	window_tables[0][7] = (u64)frames[2];
	enter(0);
	leave();
	/* The second round finds everything translated and chained. */
	for (u64 round = 0; round < 4; round++) {
		u64 page = pages[round % 2], follower = 1 + round % 2;

		expect(as_program(page, 0), page, "LARL knows its address, %u", round);
		expect(as_program(mapped(page, own_link), 0), mapped(page, own_link + 4),
		       "BRAS knows its address, %u", round);
		expect(as_program(mapped(page, next_page), 0), follower,
		       "a branch finds the page after its own, %u", round);
		expect(as_program(mapped(page, last_instruction), 0), follower,
		       "a page runs on into the next, %u", round);
		as_program(mapped(page, dividing), 0);
		expect(last_program.code == DIVIDE ? last_program.instruction : 0,
		       mapped(page, dividing + 7), "an exception names its address, %u", round);
		expect(BREAKING_EVENT, mapped(page, dividing + 2),
		       "an exception names the last branch, %u", round);
		as_program(mapped(page, narrowing), 0);
		expect(last_program.code, page < HIGH_WINDOW ? PRIVILEGED_OPERATION : SPECIFICATION,
		       "SAM24 checks its own address, %u", round);
		for (u64 i = 0; i < ARRAY_SIZE(pages); i++)
			expect(as_program(mapped(pages[i], patchable), 0), 1 + round,
			       "a store into code shows at address %u, %u", i, round);
		patchable[1]++;
	}
}

static void do_nothing(void)
{
}

static void patch_caller(void)
{
	after_call[1] = 3;
}

static void remap_caller(void)
{
	asm volatile("ipte %0,%1" : : "a" (window_tables[0]), "a" (WINDOW + 2 * PAGE_SIZE) : "memory");
	window_tables[0][2] = (u64)other_functions;
}

static void change_space(void)
{
	enter(1);
}

static u64 after_calling(void (*callee)(void))
{
	u64 (*caller)(void (*)(void)) = (void *)mapped(WINDOW + 2 * PAGE_SIZE, calling);
	u64 result;

	enter(0);
	for (volatile int round = 0; round < 4; round++)
		caller(do_nothing);
	result = caller(callee);
	leave();
	return result;
}

static void test_returns(void)
{
	memcpy(other_functions, own_address, PAGE_SIZE);
	other_functions[after_call + 1 - own_address] = 2;
	window_tables[1][2] = (u64)other_functions;
	asm volatile("ptlb" : : : "memory");

	expect(after_calling(do_nothing), 1, "a function returns to its caller");
	expect(after_calling(change_space), 2, "a function returns into the space of that moment");
	expect(after_calling(patch_caller), 3, "a function returns to code that it has changed");
	expect(after_calling(remap_caller), 2, "a function returns to a page that it has replaced");
}

static void test_prefix(void)
{
	u16 before, after;

	*(volatile u16 *)MARK = 1;
	memcpy(other_lowcore, NULL, sizeof(other_lowcore));
	other_lowcore[MARK / 2] = 2;
	window_tables[0][0] = 0;
	asm volatile("ptlb" : : : "memory");

	enter(0);
	before = *(volatile u16 *)(WINDOW + MARK);
	set_prefix((u64)other_lowcore);
	after = *(volatile u16 *)(WINDOW + MARK);
	set_prefix(0);
	leave();
	check(before == 1 && after == 2, "SPX moves a lowcore that is mapped at another address");
}

static void test_system_mask(void)
{
	u8 old_mask, mask;

	set_cr0(CR0_EXTERNAL_CALL);
	asm volatile("sigp %%r0,%0,2" : : "a" (0UL) : "0", "1", "cc");	/* calls this CPU */
	/* The handler returns with the mask off, which STNSM then stores. */
	asm volatile("stosm %0,0x01; stnsm %1,0xfe" : "=Q" (old_mask), "=Q" (mask) : : "memory");
	set_cr0(0);
	expect(mask, 0, "a pending interruption comes straight after STOSM");
}

static void test_breaking_event_address(void)
{
	u64 psw[2] = { PSW_64_BIT }, loaded = 0x123456, stored;

	asm volatile("	larl	%%r1,0f\n"
		     "	stg	%%r1,8(%[psw])\n"
		     "	.insn	s,0xb2000000,%[loaded]\n"		/* LBEAR */
		     "	.insn	siy,0xeb0000000071,0(%[psw]),0\n"	/* LPSWEY */
		     "	.short	0\n"
		     "0:	.insn	s,0xb2010000,%[stored]"		/* STBEAR */
		     : [stored] "=Q" (stored)
		     : [psw] "a" (psw), [loaded] "Q" (loaded) : "1", "cc", "memory");
	expect(stored, loaded, "LPSWEY leaves what LBEAR loaded");
}

static void test_failed_purge(void)
{
	u32 entry = 1;
	u64 mask;

	asm volatile("lghi %%r4,0; ltgr %%r4,%%r4; csp %%r4,%1; ipm %0"
		     : "=d" (mask) : "a" (&entry) : "4", "5", "cc", "memory");
	expect(mask >> 28 & 3, 1, "CSP's condition code replaces that of the instruction before");
}

static bool has_facility(unsigned int number)
{
	u64 list[4] = {};

	asm volatile("lghi %%r0,3; stfle %0" : "+Q" (list) : : "0", "cc");
	return list[number / 64] >> (63 - number % 64) & 1;
}

void test(void)
{
	build_spaces();
	test_address_spaces();
	test_chained_branches();
	if (has_facility(DAT_ENHANCEMENT))
		test_clearing_by_asce();
	test_code_at_two_addresses();
	test_returns();
	test_prefix();
	test_system_mask();
	test_failed_purge();
	/* Under KVM the host's machine decides. */
	if (has_facility(BEAR_ENHANCEMENT))
		test_breaking_event_address();
}
