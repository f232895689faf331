// SPDX-License-Identifier: GPL-2.0-or-later
/* Translated code, and pages that CP takes from under it. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/pfault.h"
#include "lib/report.h"

#define AS_A_TASK	(PSW_PROBLEM | PSW_EXTERNAL | PSW_IO)
#define RESTART_NEW	0x1a0
#define SIGP_STOP	5
#define SIGP_RESTART	6
#define RETURN		0x07fe
#define LOAD_R2		0xa729
#define ROUNDS		200

static u64 token = 1;
u8 question[16] ALIGNED(8);
u64 answer_at;
volatile u64 is_asking, answers;

/*
 * The second CPU has CP store answers, which it does under QEMU's big lock. That lock is not
 * fair, so a CPU that never stopped asking would starve the other.
 */
void keep_asking(void);
asm("	.text\n"
    "keep_asking:\n"
    "	larl	%r6,is_asking\n"
    "	ltg	%r0,0(%r6)\n"
    "	jz	keep_asking\n"
    "	larl	%r2,question\n"
    "	lgrl	%r3,answer_at\n"
    "	llilf	%r4,0x4000000c\n"
    "	lghi	%r5,64\n"
    "	diag	%r2,%r4,8\n"
    "	larl	%r6,answers\n"
    "	agsi	0(%r6),1\n"
    "	j	keep_asking\n");

static void put(u64 address, u16 halfword)
{
	*(volatile u16 *)address = halfword;
}

static void call(u64 address)
{
	((void (*)(void))address)();
}

static void signal_second_cpu(u64 order)
{
	asm volatile("0: sigp %%r0,%0,0(%1); brc 2,0b" : : "d" (1), "a" (order) : "0", "1", "cc", "memory");
}

/* After the exception, the next page's first instruction returns. */
static void test_zeros_are_run(enum orc usage, const char *name)
{
	u64 page = fresh_page(), last = fresh_page() - 2;

	put(last, RETURN);
	put(last + 2, RETURN);
	call(last);
	essa(usage, page);
	steal(page);
	essa(SET_STABLE, page);
	expect(EXCEPTION_OF(call(last)), OPERATION, "the code of a stolen %s page is gone", name);
}

/* It would hang. */
static void test_fetch_from_dasd_beside_stores(void)
{
	u64 first = fresh_page(), second = fresh_page();

	put(first, RETURN);
	call(first);
	put(second + 2, RETURN);
	memcpy(question, ebcdic("QUERY USERID"), 12);
	answer_at = first + PAGE_SIZE / 2;
	store(RESTART_NEW, PSW_64_BIT);
	store(RESTART_NEW + 8, (u64)keep_asking);
	pfault(pfault_on(&token));
	signal_second_cpu(SIGP_RESTART);
	for (u64 round = 0; round < ROUNDS; round++) {
		put(second - 2, LOAD_R2);
		while (!cp_answers(format("CPSIM PAGE * %x", second), "IN=DASD"))
			cp_must(format("CPSIM STEAL * %x DASD", second));
		while (await_external(CR0_SERVICE, 1))
			;
		set_cr0(CR0_SERVICE);
		set_psw(AS_A_TASK);
		answers = 0;
		is_asking = true;
		while (!answers)
			;
		for (volatile u64 delay = 0; delay < 250 * (round % 40); delay++)
			;
		call(second - 2);
		is_asking = false;
		EXCEPTION_OF(set_cr0(0));
		set_psw(0);
	}
	signal_second_cpu(SIGP_STOP);
	check(starts_with((void *)answer_at, "TESTER"),
	      "an instruction can run on into a page on DASD while its first page is stored into");
}

void test(void)
{
	test_zeros_are_run(SET_UNUSED, "unused");
	test_zeros_are_run(SET_VOLATILE, "volatile");
	test_fetch_from_dasd_beside_stores();
}
