// SPDX-License-Identifier: GPL-2.0-or-later
/* Every cell of ESSA's transition table, alone and with a steal after it. */
#include "lib/pages.h"
#include "lib/report.h"

static const struct row {
	enum state before;
	bool unchanged;
	enum state after[7];
} table[] = {
	/* Operation-request code: 0 to 6 */
	{ Sr, false, { Sr, Sr, Ur, Vr, Pr, Sr, Sr } },
	{ Sp, false, { Sp, Sp, Uz, Vz, Sp, Sr, Sp } },
	{ Sp, true,  { Sp, Sp, Uz, Vz, Vz, Sr, Sp } },
	{ Sz, true,  { Sz, Sz, Uz, Vz, Vz, Sr, Sz } },
	{ Ur, false, { Ur, Sr, Ur, Vr, Pr, Sr, Sr } },
	{ Uz, true,  { Uz, Sz, Uz, Vz, Vz, Sr, Uz } },
	{ Vr, false, { Vr, Sr, Ur, Vr, Pr, Sr, Sr } },
	{ Vz, true,  { Vz, Sz, Uz, Vz, Vz, Sr, Vz } },
	{ Pr, false, { Pr, Sr, Ur, Vr, Pr, Sr, Sr } },
	{ Pr, true,  { Pr, Sr, Ur, Vr, Pr, Sr, Sr } },
};

static enum state once_stolen(enum state state, bool unchanged)
{
	switch (state) {
	case Sr:
		return Sp;
	case Ur:
		return Uz;
	case Vr:
		return Vz;
	case Pr:
		return unchanged ? Vz : Sp;
	default:
		return state;
	}
}

static bool is_logically_zero(enum state state)
{
	return state == Sz || state == Uz || state == Vz;
}

/* A failure shows a byte each for ESSA's result, the state, and whether the contents are right. */
static u64 outcome(enum state result, enum state state, bool contents_right)
{
	return result << 16 | state << 8 | contents_right;
}

static void test_cell(const struct row *row, u64 orc, bool then_steal)
{
	enum state wanted = row->after[orc], result, state;
	u64 page = page_in(row->before);
	bool zero;

	if (row->unchanged)
		set_changed(page, false);
	result = essa(orc, page);
	if (then_steal) {
		steal(page);
		wanted = once_stolen(wanted, row->unchanged);
	}
	state = state_of(page);
	zero = is_logically_zero(row->before) || is_logically_zero(wanted);
	essa(SET_STABLE, page);
	expect(outcome(result, state, zero ? is_zero(page) : is_filled(page)),
	       outcome(row->before, wanted, true), "%s %s, ORC %u%s: %s, contents %s",
	       row->unchanged ? "unchanged" : "changed", name_of(row->before), orc,
	       then_steal ? ", steal" : "", name_of(wanted), zero ? "zero" : "kept");
}

void test(void)
{
	for (const struct row *row = table; row < table + ARRAY_SIZE(table); row++) {
		for (u64 orc = 0; orc < ARRAY_SIZE(row->after); orc++) {
			test_cell(row, orc, false);
			test_cell(row, orc, true);
		}
	}
}
