// SPDX-License-Identifier: GPL-2.0-or-later
/* Instructions that our QEMU has quicker ways for, against their definitions. */
#include "lib/report.h"

#define SIGN	(1UL << 63)

static const u64 edges[] = {
	0, 1, 2, -1UL, -2UL, 0x80, 0xff, 0x7fffffff, 0x80000000, 0xffffffff, 0x100000000,
	0x180000000, SIGN - 1, SIGN, SIGN + 1, 0x8123456789abcdef,
};
static u8 pages[3 * PAGE_SIZE] ALIGNED(4096);
static u8 wanted[sizeof(pages)];

/* The condition code by IPM, and in the next bit whether a branch on ones was taken. */
#define OUTCOME(instruction, a, ...) ({							\
	u64 first = (a), cc = 0, taken = 4;						\
											\
	asm volatile(instruction "; jo 0f; lghi %2,0; 0: ipm %1"			\
		     : "+&d" (first), "+&d" (cc), "+&d" (taken) : __VA_ARGS__ : "cc");	\
	(cc >> 28 & 3) | taken; })

#define OVERFLOW	(3 | 4)

static u64 order(bool is_equal, bool is_low)
{
	return is_equal ? 0 : is_low ? 1 : 2;
}

static u64 signed_order(u64 a, u64 b)
{
	return order(a == b, (a ^ SIGN) < (b ^ SIGN));
}

static u64 sum_outcome(u64 a, u64 b)
{
	bool has_wrapped = signed_order(a + b, a) != signed_order(b, 0);

	return has_wrapped ? OVERFLOW : signed_order(a + b, 0);
}

static u64 difference_outcome(u64 a, u64 b)
{
	bool has_wrapped = signed_order(a - b, 0) != signed_order(a, b);

	return has_wrapped ? OVERFLOW : signed_order(a - b, 0);
}

static u64 wrong_outcomes(u64 a, u64 b)
{
	u64 high_a = a << 32, high_b = b << 32;
	u8 byte = b, second = a >> 8, selected = a & 0x81;
	const bool wrong[] = {
		OUTCOME("agr %0,%3", a, "d" (b)) != sum_outcome(a, b),
		OUTCOME("ar %0,%3", a, "d" (b)) != sum_outcome(high_a, high_b),
		OUTCOME("sgr %0,%3", a, "d" (b)) != difference_outcome(a, b),
		OUTCOME("sr %0,%3", a, "d" (b)) != difference_outcome(high_a, high_b),
		OUTCOME("cgr %0,%3", a, "d" (b)) != signed_order(a, b),
		OUTCOME("cr %0,%3", a, "d" (b)) != signed_order(high_a, high_b),
		OUTCOME("clgr %0,%3", a, "d" (b)) != order(a == b, a < b),
		OUTCOME("clr %0,%3", a, "d" (b)) != order(high_a == high_b, high_a < high_b),
		OUTCOME("ltgr %0,%3", a, "d" (b)) != signed_order(b, 0),
		OUTCOME("ltr %0,%3", a, "d" (b)) != signed_order(high_b, 0),
		OUTCOME("clm %0,2,%3", a, "Q" (byte)) != order(second == byte, second < byte),
		OUTCOME("tmll %0,%3", a, "i" (0x81)) !=
			(selected == 0x81 ? OVERFLOW : order(!selected, selected == 1)),
		OUTCOME("tmll %0,%3", a, "i" (0)) != 0,
	};
	u64 bits = 0;

	for (u64 i = 0; i < ARRAY_SIZE(wrong); i++)
		bits |= (u64)wrong[i] << i;
	return bits;
}

static void test_condition_codes(void)
{
	u64 wrong = 0;

	for (u64 i = 0; i < ARRAY_SIZE(edges); i++)
		for (u64 j = 0; j < ARRAY_SIZE(edges); j++)
			wrong |= wrong_outcomes(edges[i], edges[j]);
	expect(wrong, 0, "sums, comparisons and tests set the condition code");
}

static void fill_pages(void)
{
	for (u64 i = 0; i < sizeof(pages); i++)
		((volatile u8 *)pages)[i] = wanted[i] = i % 251;
}

static bool pages_are_as_wanted(void)
{
	for (u64 i = 0; i < sizeof(pages); i++)
		if (((volatile u8 *)pages)[i] != wanted[i])
			return false;
	return true;
}

static void want_moved(u64 to, u64 from, u64 length)
{
	for (u64 i = 0; i < length; i++)
		((volatile u8 *)wanted)[to + i] = wanted[from + i];
}

/* The registers wrap around from 15 to 0, and the first operand's base is among them. */
static void test_multiple(void)
{
	const u64 length = 5 * 8;

	fill_pages();
	for (u64 before_end = 0; before_end <= length + 1; before_end++) {
		u64 from = PAGE_SIZE - before_end, to = 2 * PAGE_SIZE - length + before_end;

		asm volatile("	lgr	%%r4,%%r15\n"
			     "	lgr	%%r1,%0\n"
			     "	lmg	%%r14,%%r2,0(%%r1)\n"
			     "	stmg	%%r14,%%r2,0(%1)\n"
			     "	lgr	%%r15,%%r4"
			     : : "a" (pages + from), "a" (pages + to)
			     : "0", "1", "2", "4", "14", "memory");
		want_moved(to, from, length);
	}
	check(pages_are_as_wanted(), "LMG and STMG work at any distance from the end of a page");
}

static void test_overlapping_moves(void)
{
	const u64 length = 16, starts[] = { 100, PAGE_SIZE - 20, PAGE_SIZE - 8, PAGE_SIZE + 4 };
	bool is_right = true;

	for (u64 i = 0; i < ARRAY_SIZE(starts); i++) {
		for (u64 from = starts[i], to = from - length - 1; to <= from + length + 1; to++) {
			fill_pages();
			asm volatile("mvc 0(16,%0),0(%1)" : : "a" (pages + to), "a" (pages + from) : "memory");
			want_moved(to, from, length);
			is_right &= pages_are_as_wanted();
		}
	}
	check(is_right, "MVC moves a byte at a time, however its operands overlap");
}

static void test_execute(void)
{
	u64 cc = 0, sum = 0;

	fill_pages();
	asm volatile("	j	1f\n"
		     "0:	clc	0(1,%2),1(%2)\n"
		     "2:	mvc	0(1,%2),8(%2)\n"
		     "3:	la	%1,2(%1)\n"
		     "1:	cr	%0,%0\n"
		     "	exrl	%3,0b\n"
		     "	exrl	%3,2b\n"
		     "	exrl	0,3b\n"
		     "	la	%1,5(%1)\n"
		     "	ipm	%0"
		     : "+&d" (cc), "+&a" (sum) : "a" (pages), "a" (3UL) : "cc", "memory");
	want_moved(0, 8, 4);
	check(cc >> 28 == 1 && sum == 7 && pages_are_as_wanted(),
	      "the instructions after EXECUTE see its result and its condition code");
}

/* Each stores into an instruction further on, past a branch that is not taken. */
#define RESULT_AFTER(store, value) ({							\
	u64 result, new[3] = { 0xa7290000UL << 32 | (u64)(value) << 32 | 0x07070707,	\
			       0x0707070707070707, 0x0707070707070707 };		\
											\
	asm volatile("	larl	%%r1,0f\n"						\
		     "	lmg	%%r2,%%r4,0(%1)\n"					\
		     "	lghi	%%r5,7\n"						\
		     store "\n"								\
		     "	cgije	%%r1,0,1f\n"						\
		     "0:	lghi	%%r2,0\n"					\
		     "	.fill	10,2,0x0707\n"						\
		     "	j	1f\n"							\
		     "2:	mvc	0(1,%%r1),0(%1)\n"				\
		     "1:	lgr	%0,%%r2"					\
		     : "=d" (result) : "a" (new) : "1", "2", "3", "4", "5", "cc", "memory"); \
	result; })

static void test_stores_into_code(void)
{
	for (u64 value = 1; value <= 2; value++) {
		expect(RESULT_AFTER("stmg %%r2,%%r4,0(%%r1)", value), value,
		       "STMG changes the instructions after it, %u", value);
		expect(RESULT_AFTER("mvc 0(8,%%r1),0(%1)", value), value,
		       "MVC changes the instructions after it, %u", value);
		expect(RESULT_AFTER("exrl %%r5,2f", value), value,
		       "an executed MVC changes the instructions after it, %u", value);
	}
}

void test(void)
{
	test_condition_codes();
	test_multiple();
	test_overlapping_moves();
	test_execute();
	test_stores_into_code();
}
