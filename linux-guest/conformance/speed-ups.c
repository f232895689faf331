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

static u64 segment_tables[SPACES][512] ALIGNED(4096);
static u64 identity_table[256] ALIGNED(2048);
static u64 window_tables[SPACES][256] ALIGNED(2048);
/* Frame n has n at MARK, and starts with a function that returns n. */
static u16 frames[SPACES + 2][PAGE_SIZE / 2] ALIGNED(4096);
static u16 other_lowcore[PAGE_SIZE] ALIGNED(8192);

/* The linker puts this at WINDOW. */
u64 second_megabyte(void);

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
	test_prefix();
	test_system_mask();
	/* Under KVM the host's machine decides. */
	if (has_facility(BEAR_ENHANCEMENT))
		test_breaking_event_address();
}
