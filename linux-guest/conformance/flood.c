// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs beside the witness: floods of seeded nonsense get architected exceptions at worst. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

/* Nonsense may ruin these pages, and no others. */
#define ARENA		(STORAGE_SIZE - MIB)
#define NOT_RECEIVING	57

static struct iucv_list interrupt;

static u64 random(void)
{
	static u64 state = 1;

	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

/* Inside the arena, or beyond storage, with any alignment. */
static u64 wild_address(void)
{
	static const u64 alignments[] = { 1, 8, PAGE_SIZE, PAGE_SIZE };
	u64 address = random() % 4 ? ARENA + random() % (MIB + MIB / 8) : random() | 1UL << 30;

	return address & -alignments[random() % ARRAY_SIZE(alignments)];
}

static void wild_essa(void)
{
	essa(random() % 16, wild_address());
}

static void wild_release(void)
{
	release(wild_address(), wild_address());
}

static void wild_command(void)
{
	u8 text[256];

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = random();
	/* Random bytes alone could spell IPL. */
	memcpy(text, ebcdic("QUERY ZZ"), 8);
	diagnose(8, random() % 4 ? (u64)text : wild_address(), wild_address(),
		 (random() & WANT_RESPONSE) | random() % sizeof(text), random() >> random() % 64);
}

static void wild_diagnose(void)
{
	static const u64 codes[] = { 0x00c, 0x204, 0x258, 0x2fc, 0xffc };

	diagnose(codes[random() % ARRAY_SIZE(codes)], wild_address(), random(),
		 random() % 8, random() % 8);
}

static void wild_iucv(void)
{
	struct iucv_list list = { .path = random() % 3, .flags = random(), .message = random() % 300,
				  .buffer = wild_address(), .length = random() };

	iucv(random() % 24, random() % 4 ? &list : (void *)wild_address());
}

static void flood(const char *what, void (*nonsense)(void), u64 times)
{
	const u64 architected = 1 << NO_EXCEPTION | 1 << OPERATION | 1 << ADDRESSING |
				1 << SPECIFICATION;
	u64 seen = 0;

	for (u64 i = 0; i < times; i++)
		seen |= 1UL << EXCEPTION_OF(nonsense());
	expect(seen & ~architected, 0, "%u wild %s raise only architected exceptions", times, what);
}

static void flood_messages(void)
{
	u64 sent = 0, code;
	u16 path;

	iucv_declare(&interrupt);
	iucv_connect("*MSG    ", &path);
	cp_must("SET SMSG IUCV");
	while (!(code = cp("SMSG * NEVER RECEIVED")) && sent < 10000)
		sent++;
	check(sent && code == NOT_RECEIVING, "CP limits the messages that wait for a guest");
}

void test(void)
{
	u64 page = page_in(Sr);

	flood_messages();
	flood("IUCVs", wild_iucv, 20000);
	flood("ESSAs", wild_essa, 100000);
	flood("CP commands", wild_command, 2000);
	flood("releases", wild_release, 2000);
	flood("other DIAGNOSEs", wild_diagnose, 2000);
	check(is_filled(page) && !cp("QUERY USERID"), "the flooding guest still works");
}
