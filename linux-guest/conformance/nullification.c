// SPDX-License-Identifier: GPL-2.0-or-later
/* An instruction that meets a lost or paged-out page half way has changed nothing. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/pfault.h"
#include "lib/report.h"

#define AS_A_TASK	(PSW_PROBLEM | PSW_EXTERNAL | PSW_IO)
#define PSW_PER		0x4000000000000000UL
#define PER_IFETCH	0x40000000UL
#define EXTERNAL_NEW_ADDRESS	0x1b8
#define NOTICE		0x2603
/* Each operand starts this far before the end of a page, and is longer. */
#define LEAD		8
#define SPAN		64

static u64 token = 1;
static u8 table[256] ALIGNED(256);

#define AT(text)	asm volatile(text : : "a" (at), "a" (table)			\
				     : "0", "1", "4", "5", "cc", "memory")

static void tr(u64 at)		{ AT("tr 0(16,%0),0(%1)"); }
static void tre(u64 at)		{ AT("xgr %%r0,%%r0; lgr %%r4,%0; lghi %%r5,16; 0: tre %%r4,%1; jo 0b"); }
static void stmg(u64 at)	{ AT("lghi %%r0,1; lghi %%r1,2; stmg %%r0,%%r1,0(%0)"); }
static void stmh(u64 at)	{ AT("lghi %%r0,1; lghi %%r1,2; stmh %%r0,%%r1,4(%0)"); }
static void stam(u64 at)	{ AT("stam %%a0,%%a3,0(%0)"); }
static void stcm(u64 at)	{ AT("lghi %%r0,1; stcm %%r0,7,6(%0)"); }
static void xc(u64 at)		{ AT("xc 0(16,%0),0(%0)"); }
static void stcke(u64 at)	{ AT("stcke 0(%0)"); }
static void stfle(u64 at)	{ AT("lghi %%r0,1; stfle 0(%0)"); }
static void stctg(u64 at)	{ AT("stctg %%c0,%%c1,0(%0)"); }
static void query(u64 at)	{ AT("lghi %%r0,0; lgr %%r1,%0; .insn rre,0xb93e0000,0,4"); }
static void troo(u64 at)
{
	u64 source = at;

	asm volatile("lghi %%r0,0; lgr %%r1,%1; lgr %%r4,%0; lghi %%r5,16; 0: troo %%r4,%0; jo 0b"
		     : "+&a" (source) : "a" (table) : "0", "1", "4", "5", "cc", "memory");
}

/* These work from right to left, so here the operand ends LEAD bytes into a page. */
static void pack(u64 at)	{ AT("pack 0(16,%0),0(16,%0)"); }
static void unpk(u64 at)	{ AT("unpk 0(16,%0),0(16,%0)"); }
static void pka(u64 at)		{ AT("pka 0(%0),0(32,%1)"); }
static void unpka(u64 at)	{ AT("unpka 0(16,%0),0(%1)"); }

/* IN_UNITS: it may stop at the page boundary, with registers that say how far it has got. */
enum { BACKWARDS = 1, IN_UNITS = 2, NO_NOTICE_TEST = 4 };

static const struct instruction {
	const char *name;
	void (*run)(u64 at);
	int traits;
} instructions[] = {
	{ "TR", tr }, { "TRE", tre, IN_UNITS }, { "TROO", troo, IN_UNITS },
	{ "STMG", stmg }, { "STMH", stmh }, { "STAM", stam }, { "STCM", stcm },
	{ "XC", xc }, { "STFLE", stfle }, { "KIMD's query", query },
	{ "STCKE", stcke, NO_NOTICE_TEST }, { "STCTG", stctg, NO_NOTICE_TEST },
	{ "PACK", pack, BACKWARDS }, { "UNPK", unpk, BACKWARDS },
	{ "PKA", pka, BACKWARDS }, { "UNPKA", unpka, BACKWARDS },
};

/* The boundary between two fresh pages, with the same bytes around it each time. */
static u64 boundary(void)
{
	u64 edge = (fresh_page(), fresh_page());

	for (int i = 0; i < 2 * SPAN; i++)
		((volatile u8 *)edge)[i - SPAN] = 0x21 + i;
	return edge;
}

static void page_out(u64 page)
{
	while (!cp_answers(format("CPSIM PAGE * %x", page), "IN=DASD"))
		cp_must(format("CPSIM STEAL * %x DASD", page));
}

static void take_other_notices(void)
{
	while (await_external(CR0_SERVICE, 20))
		;
}

static u64 page_met_last(const struct instruction *instruction, u64 edge)
{
	return instruction->traits & BACKWARDS ? edge - PAGE_SIZE : edge;
}

static void test_discard(const struct instruction *instruction)
{
	u64 edge = boundary(), untouched = boundary(), lost = page_met_last(instruction, edge);
	long other = lost == edge ? -SPAN : 0;

	essa(SET_VOLATILE, lost);
	steal(lost);
	expect(EXCEPTION_OF(instruction->run(edge - LEAD)) == BLOCK_VOLATILITY &&
	       !memcmp((void *)edge + other, (void *)untouched + other, SPAN), true,
	       "%s stores nothing before a discard fault", instruction->name);
}

static void refill(u64 page)
{
	essa(SET_STABLE, page);
	for (int i = 0; i < SPAN; i++)
		((volatile u8 *)page)[i] = 0x21 + SPAN + i;
}

static void test_repeat(const struct instruction *instruction)
{
	u64 edge = boundary(), undisturbed = boundary();

	instruction->run(undisturbed - LEAD);
	essa(SET_VOLATILE, edge);
	steal(edge);
	discard_handler = refill;
	expect(EXCEPTION_OF(instruction->run(edge - LEAD)) == BLOCK_VOLATILITY &&
	       !memcmp((void *)edge - SPAN, (void *)undisturbed - SPAN, 2 * SPAN), true,
	       "%s has its usual result when repeated after a discard fault", instruction->name);
	discard_handler = NULL;
}

static void test_notice(const struct instruction *instruction)
{
	u64 edge = boundary(), undisturbed = boundary();

	instruction->run(undisturbed - LEAD);
	page_out(page_met_last(instruction, edge));
	take_other_notices();
	last_external.code = 0;
	set_cr0(CR0_SERVICE);
	set_psw(AS_A_TASK);
	instruction->run(edge - LEAD);
	EXCEPTION_OF(set_cr0(0));
	set_psw(0);
	expect(last_external.code == NOTICE &&
	       !memcmp((void *)edge - SPAN, (void *)undisturbed - SPAN, 2 * SPAN), true,
	       "%s has its usual result after a page-fault notice", instruction->name);
}

static void test_lost_table(void)
{
	u64 edge = boundary();
	u8 text[2] = { 1, 200 };

	essa(SET_VOLATILE, edge);
	steal(edge);
	EXCEPTION_OF(asm volatile("tr 0(2,%0),0(%1)" : : "a" (text), "a" (edge - SPAN) : "memory"));
	check(last_program.code == BLOCK_VOLATILITY && text[0] == 1,
	      "TR stores nothing before a discard fault in its table");
	expect(EXCEPTION_OF(asm volatile("tr 0(1,%0),0(%1)" : : "a" (text), "a" (edge - SPAN) : "memory")),
	       NO_EXCEPTION, "TR has no exception for entries that it does not use");
}

/* The notice's handler runs with PER off, like the other task that Linux would turn to. */
static void test_per(void)
{
	u64 page = page_on_dasd(), handler = load(EXTERNAL_NEW_ADDRESS);
	u64 control[3] = { PER_IFETCH }, psw[2] = { PSW_64_BIT | PSW_PER | AS_A_TASK };

	take_other_notices();
	set_cr0(CR0_SERVICE);
	asm volatile("	larl	%%r1,0f\n"
		     "	stg	%%r1,8(%[psw])\n"
		     "	stg	%%r1,8(%[control])\n"
		     "	stg	%%r1,16(%[control])\n"
		     "	lctlg	9,11,0(%[control])\n"
		     "	larl	%%r1,1f\n"
		     "	stg	%%r1,%[handler]\n"
		     "	lpswe	0(%[psw])\n"
		     "0:	tm	0(%[page]),1\n"
		     "	j	0b\n"
		     "1:"
		     : : [psw] "a" (psw), [control] "a" (control), [page] "a" (page),
		       [handler] "i" (EXTERNAL_NEW_ADDRESS) : "1", "cc", "memory");
	store(EXTERNAL_NEW_ADDRESS, handler);
	expect(EXCEPTION_OF(asm volatile(".short 0")), OPERATION,
	       "a PER event of a nullified instruction is not reported after a notice");
}

void test(void)
{
	for (int i = 0; i < 256; i++)
		table[i] = i + 1;
	pfault(pfault_on(&token));
	for (u64 i = 0; i < ARRAY_SIZE(instructions); i++) {
		if (instructions[i].traits & IN_UNITS)
			test_repeat(&instructions[i]);
		else
			test_discard(&instructions[i]);
		if (!(instructions[i].traits & NO_NOTICE_TEST))
			test_notice(&instructions[i]);
	}
	test_lost_table();
	test_per();
}
