// SPDX-License-Identifier: GPL-2.0-or-later
/* DIAG 8: CP commands. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

#define QUERY	"QUERY USERID"
#define ANSWER	"TESTER   AT CPSIM\n"
#define ANSWER_LENGTH	(sizeof(ANSWER) - 1)

static struct diagnose ask(const char *command, u64 buffer, u64 size)
{
	return diagnose(8, (u64)ebcdic(command), buffer, WANT_RESPONSE | strlen(command), size);
}

static void test_response(void)
{
	u64 buffer = fresh_page();
	struct diagnose result = ask(QUERY, buffer, ANSWER_LENGTH);

	check(result.cc == 0 && result.ry == 0, "a good command gives condition and return code 0");
	expect(result.ry1, ANSWER_LENGTH, "Ry+1 is the response's length");
	check(starts_with((void *)buffer, ANSWER), "the response is EBCDIC, and X'15' ends a line");
	expect(ask(QUERY "\n" QUERY, buffer, 100).ry1, 2 * ANSWER_LENGTH,
	       "X'15' separates commands");
	expect(diagnose(8, (u64)ebcdic("NONSENSE"), 0, 8, 0).ry, 1,
	       "without a buffer there is still a return code");

	buffer = fresh_page();
	result = ask(QUERY "\n" QUERY, buffer, ANSWER_LENGTH + 5);
	expect(result.cc, 1, "a short buffer gives condition code 1");
	expect(result.ry1, ANSWER_LENGTH, "Ry+1 is then the length that did not fit");
	check(starts_with((void *)buffer, ANSWER) && !load(buffer + ANSWER_LENGTH),
	      "only whole lines are stored");

	page_in(Sp);
	buffer = page_on_dasd() - 4;
	ask(QUERY, buffer, 100);
	check(starts_with((void *)buffer, ANSWER), "the buffer may span pages that are paged out");
}

static void test_return_codes(void)
{
	expect(cp("QUERY NOBODY"), 3, "the return code is the message's number");
	check(cp_answers("QUERY PRIVCLASS", " G\n"), "commands run with the guest's classes");
	expect(cp("FORCE TESTER"), 1, "a command of another class is unknown");
}

static void test_exceptions(void)
{
	u64 buffer = fresh_page();

	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), cp(QUERY)), PRIVILEGED_OPERATION,
	       "it is privileged");
	memset((void *)buffer, *ebcdic(" "), PAGE_SIZE);
	expect(EXCEPTION_OF(diagnose(8, buffer, 0, 240, 0)), NO_EXCEPTION,
	       "a command may have 240 bytes");
	expect(EXCEPTION_OF(diagnose(8, buffer, 0, 241, 0)), SPECIFICATION, "but not 241");
	expect(EXCEPTION_OF(diagnose(8, STORAGE_SIZE - 4, 0, 8, 0)), ADDRESSING,
	       "the command must lie within storage");
	expect(EXCEPTION_OF(ask(QUERY, STORAGE_SIZE - 4, 100)), ADDRESSING,
	       "the buffer must lie within storage");
	expect(EXCEPTION_OF(ask(QUERY, -4UL, 100)), ADDRESSING, "the buffer does not wrap");
	expect(EXCEPTION_OF(ask(QUERY, buffer, 0)), SPECIFICATION, "the buffer must have a length");
	buffer = page_in(Uz);
	expect(EXCEPTION_OF(ask(QUERY, buffer, 100)), ADDRESSING,
	       "the buffer must not be an unused page without a frame");
	expect(EXCEPTION_OF(diagnose(0xffc, 0, 0, 0, 0)), SPECIFICATION,
	       "an unknown DIAGNOSE code is refused");
}

void test(void)
{
	test_response();
	test_return_codes();
	test_exceptions();
}
