// SPDX-License-Identifier: GPL-2.0-or-later
/* DIAG X'0C', X'204' and X'2FC': the figures that hyptop shows. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

#define BUFFER_TOO_SMALL	-2UL
#define NOT_AUTHORIZED		-8UL

struct timer {
	u8 date[8], time[8];
	u64 virtual_us, total_us;
};

struct usage {
	u32 version, flags;
	u64 cpu_us, elapsed_us, min_kib, max_kib, share_kib, used_kib;
	u32 real_cpus, logical_cpus, virtual_cpus, others[9];
	u8 userid[8];
};

static struct diagnose query(const char *userid, u64 buffer, u32 size, u32 layout)
{
	struct {
		u8 userid[8], group[8];
		u64 buffer;
		u32 size, layout;
	} list = { .buffer = buffer, .size = size, .layout = layout };

	memcpy(list.userid, ebcdic(userid), sizeof(list.userid));
	return diagnose(0x2fc, (u64)&list, 0, -1, 0);
}

static void test_timer(void)
{
	struct timer before, after;

	diagnose(0x0c, (u64)&before, 0, 0, 0);
	page_in(Sp);
	diagnose(0x0c, (u64)&after, 0, 0, 0);
	check(starts_with(after.date + 2, "/") && starts_with(after.time + 5, ":"),
	      "X'0C' stores the date and time");
	check(after.virtual_us > before.virtual_us && after.total_us >= after.virtual_us,
	      "X'0C' stores processor times that grow");
	expect(EXCEPTION_OF(diagnose(0x0c, FIRST_TEST_PAGE + 4, 0, 0, 0)), SPECIFICATION,
	       "X'0C' needs an aligned area");
	expect(EXCEPTION_OF(diagnose(0x0c, STORAGE_SIZE - 8, 0, 0, 0)), ADDRESSING,
	       "X'0C' needs an area within storage");
}

static void test_partitions(void)
{
	u64 page = page_in(Sr);

	check(!diagnose(0x204, page, 0, 4, 1).ry && load(page) >> 56 == 0,
	      "X'204' subcode 4 lists no partitions");
	expect(diagnose(0x204, 0, 0, 0x10005, 0).ry, 4, "X'204' has no extended format");
	expect(EXCEPTION_OF(diagnose(0x204, page + 8, 0, 4, 1)), SPECIFICATION,
	       "X'204' needs a whole page");
}

static void test_usage(void)
{
	u64 buffer = fresh_page();
	struct usage *usage = (void *)buffer;
	struct diagnose result = query("        ", buffer, sizeof(*usage) - 1, 2);

	check(result.ry == BUFFER_TOO_SMALL && result.rx == -1UL && is_zero(buffer),
	      "X'2FC' says how much room is lacking");
	result = query("        ", buffer, sizeof(*usage), 2);
	check(!result.ry && !result.rx && starts_with(usage->userid, "TESTER  "),
	      "X'2FC' stores the issuer's record");
	check(usage->max_kib == STORAGE_SIZE / 1024 && usage->virtual_cpus == 1 &&
	      usage->used_kib && usage->used_kib < usage->max_kib,
	      "the record has its storage, its resident part and its CPUs");
	expect(query("*       ", buffer, PAGE_SIZE, 2).rx, PAGE_SIZE - sizeof(*usage),
	       "X'2FC' says how much room is left");
	expect(query("VMRMSVM ", buffer, PAGE_SIZE, 2).ry, NOT_AUTHORIZED,
	       "class G may not ask about another user");
	expect(EXCEPTION_OF(query("        ", buffer, PAGE_SIZE, 1)), SPECIFICATION,
	       "X'2FC' has only format 2");
	expect(EXCEPTION_OF(query("        ", STORAGE_SIZE - 8, PAGE_SIZE, 2)), ADDRESSING,
	       "X'2FC' needs a buffer within storage");
}

/* The slack is for what CP lets a guest save up, and for how late it may notice. */
static void test_limit(void)
{
	const u64 spin_ms = 2000, slack_us = 600000;
	struct usage before, after;
	u64 deadline;

	query("TESTER  ", (u64)&before, sizeof(before), 2);
	cp_must("SET SHARE TESTER ABSOLUTE 1% ABSOLUTE 2% LIMITHARD");
	for (deadline = deadline_in(spin_ms); !has_passed(deadline); )
		;
	cp_must("SET SHARE TESTER INITIAL");
	query("TESTER  ", (u64)&after, sizeof(after), 2);
	check(after.cpu_us - before.cpu_us <
	      (after.elapsed_us - before.elapsed_us) * after.real_cpus / 50 + slack_us,
	      "X'2FC' shows no more processor time than a hard limit allows");
}

void test(void)
{
	struct diagnose segment = diagnose(0x64, FIRST_TEST_PAGE, 0, 0x0c, 0);

	check(segment.cc == 2 && segment.ry == 44, "DIAG 64 finds no saved segment");
	expect(diagnose(0xdc, FIRST_TEST_PAGE, 0, 0, 0).ry, 5, "DIAG DC is not authorized");
	test_timer();
	test_partitions();
	test_usage();
	test_limit();
}
