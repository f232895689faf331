// SPDX-License-Identifier: GPL-2.0-or-later
/* Merged pages: every way to fetch leaves them merged, and every way to store copies them. */
#include "lib/cp.h"
#include "lib/disk.h"
#include "lib/pages.h"
#include "lib/report.h"

#define RESTART_NEW_PSW	0x1a0
#define SIGP_RESTART	6
#define SIGP_STOP	5

/* `twin` has the same bytes as `page`, and nothing ever stores to it. */
struct pair {
	u64 page, twin;
};

static bool is_merged(u64 page)
{
	return cp_answers(format("CPSIM PAGE * %x", page), "IN=SHARED");
}

/* Each order to steal starts a purge, which would otherwise come once a second. */
static void purge(void)
{
	cp_must(format("CPSIM STEAL * %x", STORAGE_SIZE - PAGE_SIZE));
}

/* The scanner runs only in here, so that it cannot hide a copy by merging it again. */
static struct pair merge_with_twin(u64 page)
{
	u64 twin = fresh_page(), deadline = deadline_in(PATIENCE_MS);

	memcpy((void *)twin, (void *)page, PAGE_SIZE);
	cp_must("SET KSM RUN 1 PAGES 1000 SLEEP 1");
	while (!is_merged(page) || !is_merged(twin)) {
		if (has_passed(deadline))
			abandon("CP did not merge page %x", page);
		purge();
	}
	cp_must("SET KSM RUN 0");
	return (struct pair){ page, twin };
}

static struct pair merged_pair(void)
{
	return merge_with_twin(page_in(Sr));
}

/* Whether the bytes from `offset` on are those that fill() gave to `origin`. */
static bool has_fill_of(u64 page, u64 origin, u64 offset)
{
	for (; offset < PAGE_SIZE; offset += 8)
		if (load(page + offset) != ~(origin + offset))
			return false;
	return true;
}

static void expect_copied(struct pair pair, u64 bytes_stored, const char *event)
{
	expect(is_merged(pair.page), false, "%s ends the sharing", event);
	expect(has_fill_of(pair.page, pair.page, bytes_stored), true, "%s keeps the rest", event);
	expect(has_fill_of(pair.twin, pair.page, 0), true, "%s leaves the twin as it was", event);
}

static void test_cpu(void)
{
	struct pair pair = merged_pair();

	check(is_filled(pair.page) && is_merged(pair.page), "a fetch leaves a page merged");
	expect(state_of(pair.page), Sr, "ESSA reports a merged page as resident");
	store(pair.page, 1);
	expect(load(pair.page), 1, "a store through the TLB entry of a fetch is seen");
	expect_copied(pair, 8, "a store");

	pair = merged_pair();
	asm volatile("mvc 8(24,%0),0(%0)" : : "a" (pair.page) : "memory");
	expect(load(pair.page + 24), ~pair.page, "an overlapping MVC fetches what it has stored");
	expect_copied(pair, 32, "MVC");
}

static volatile u64 watched, seen, rounds;

/* The second CPU's whole program. It has no stack. */
void watch(void);
asm(".text\n"
    "watch:	lgrl	%r1,watched\n"
    "0:	lg	%r2,0(%r1)\n"
    "	stgrl	%r2,seen\n"
    "	aghi	%r3,1\n"
    "	stgrl	%r3,rounds\n"
    "	j	0b\n");

static void signal_second_cpu(u64 order)
{
	asm volatile("0: sigp %%r0,%0,0(%1); brc 2,0b" : : "d" (1), "a" (order) : "0", "1", "cc", "memory");
}

static u64 next_fetch_of_second_cpu(void)
{
	u64 before = rounds, deadline = deadline_in(PATIENCE_MS);

	while (rounds - before < 2)
		if (has_passed(deadline))
			abandon("the second CPU is not running");
	return seen;
}

static void test_second_cpu(void)
{
	u64 page = watched = page_in(Sr);

	store(RESTART_NEW_PSW, PSW_64_BIT);
	store(RESTART_NEW_PSW + 8, (u64)watch);
	signal_second_cpu(SIGP_RESTART);
	next_fetch_of_second_cpu();
	merge_with_twin(page);
	expect(next_fetch_of_second_cpu(), ~page, "a page is merged while a CPU keeps fetching");
	store(page, 1);
	expect(next_fetch_of_second_cpu(), 1, "that CPU sees another's store at once");

	page = watched = page_in(Sr);
	signal_second_cpu(SIGP_RESTART);
	merge_with_twin(page);
	next_fetch_of_second_cpu();
	read_disk(page);
	expect(next_fetch_of_second_cpu(), DISK_WORD, "that CPU sees a disk read at once");
	signal_second_cpu(SIGP_STOP);
}

static void test_devices(void)
{
	struct pair pair = merged_pair();
	u64 copy = fresh_page();

	check(sense_id(pair.page) && load(pair.page) >> 56 == SENSE_ID_MARK,
	      "a channel program stores into a merged page");
	expect_copied(pair, 8, "a channel program's store");

	pair = merged_pair();
	check(read_disk(pair.page) && load(pair.page) == DISK_WORD,
	      "a disk read stores into a merged page");
	expect_copied(pair, PAGE_SIZE, "a disk read");

	pair = merged_pair();
	check(write_disk(pair.page) && is_merged(pair.page), "a disk write leaves a page merged");
	check(read_disk(copy) && has_fill_of(copy, pair.page, 0), "and writes its contents");
}

/* LGHI 2,result; BR 14 */
static void write_function(u64 page, u64 result)
{
	store(page, 0xa729000007fe0000 | result << 32);
}

static u64 call(u64 page)
{
	return ((u64 (*)(void))page)();
}

static void test_code(void)
{
	for (u64 result = 10; result < 40; result += 10) {
		struct pair pair = { fresh_page() };

		write_function(pair.page, result);
		call(pair.page);
		pair = merge_with_twin(pair.page);
		check(call(pair.page) == result && call(pair.twin) == result && is_merged(pair.twin),
		      format("function %u runs from a shared frame", result));
		write_function(pair.page, result + 1);
		check(call(pair.page) == result + 1 && call(pair.twin) == result,
		      format("a store to function %u changes it, and not its twin", result));
		/* The next round's function gets this frame. */
		release(pair.page, pair.twin);
		for (int i = 0; i < 8; i++)
			purge();
	}
}

static void test_table_walk(void)
{
	u64 segments = fresh_page(), pages = fresh_page(), real = 0;

	store(segments, pages);
	store(pages, 0x123000);
	merge_with_twin(segments);
	merge_with_twin(pages);
	asm volatile("lctlg 1,1,%1; lrag %0,0x456" : "+d" (real) : "Q" (segments) : "cc");
	check(real == 0x123456 && is_merged(segments) && is_merged(pages),
	      "address translation reads merged tables");
}

static void test_giving_up(void)
{
	struct pair pair = merged_pair();

	load(pair.page);
	release(pair.page, pair.page);
	check(is_zero(pair.page) && has_fill_of(pair.twin, pair.page, 0),
	      "DIAG X'10' zeroes a merged page, and not its twin");

	pair = merged_pair();
	essa(SET_VOLATILE, pair.page);
	steal(pair.page);
	check(EXCEPTION_OF(load(pair.page)) == BLOCK_VOLATILITY &&
	      has_fill_of(pair.twin, pair.page, 0), "a discard takes a merged page, and not its twin");

	pair = merged_pair();
	steal(pair.page);
	check(state_of(pair.page) == Sp && is_filled(pair.page), "a merged page can be paged out");

	pair = merged_pair();
	cp_must("SET KSM RUN 2");
	for (u64 deadline = deadline_in(PATIENCE_MS); !has_passed(deadline); purge())
		if (cp_answers("QUERY KSM", "pages_shared=0"))
			break;
	check(cp_answers("QUERY KSM", "pages_shared=0") && is_filled(pair.page),
	      "RUN 2 gives every page its own frame again");
}

void test(void)
{
	test_cpu();
	test_second_cpu();
	test_devices();
	test_code();
	test_table_walk();
	test_giving_up();
}
