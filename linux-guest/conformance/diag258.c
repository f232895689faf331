// SPDX-License-Identifier: GPL-2.0-or-later
/* DIAG X'258': asynchronous page faults. */
#include "lib/pages.h"
#include "lib/pfault.h"
#include "lib/report.h"

#define NOTICE		0x2603
#define STARTED		0x0600
#define COMPLETED	0x0680
#define AS_A_TASK	(PSW_PROBLEM | PSW_EXTERNAL | PSW_IO)

static u64 token = 0x1122334455667788;

/* Reads a page from DASD under these PSW bits. True if that brought a notice. */
static bool is_noticed(u64 psw_bits)
{
	u64 page = page_on_dasd();
	bool intact;

	last_external.code = 0;
	set_cr0(CR0_SERVICE);
	set_psw(psw_bits);
	intact = is_filled(page);
	/* The only way out of problem state is an interruption. */
	EXCEPTION_OF(set_cr0(0));
	set_psw(0);
	if (!intact)
		abandon("page %x came back wrong", page);
	return last_external.code == NOTICE;
}

static void test_notices(void)
{
	check(!is_noticed(AS_A_TASK), "there are no notices until the guest asks");
	expect(pfault(pfault_on(&token)), 0, "asking gives return code 0");
	check(!is_noticed(PSW_EXTERNAL | PSW_IO), "a fault in supervisor state just waits");
	check(!is_noticed(PSW_PROBLEM), "a fault with interruptions off just waits");

	token++;
	check(is_noticed(AS_A_TASK) && last_external.subcode == STARTED,
	      "a task's fault brings a notice that the page-in has started");
	expect(last_external.parameter, token, "the token is read at the time of the fault");
	check(await_external(CR0_SERVICE, PATIENCE_MS) == NOTICE &&
	      last_external.subcode == COMPLETED, "a second notice says that it is complete");
	expect(last_external.parameter, token, "that notice has the same token");

	expect(pfault(pfault_off()), 0, "cancelling gives return code 0");
	check(!is_noticed(AS_A_TASK), "there are no notices after that");
	expect(pfault(pfault_off()), PFAULT_NOT_ACTIVE, "cancelling again gives return code 4");
}

#define EXPECT_REFUSED(field, value, exception) ({				\
	struct pfault_block block = pfault_on(&token);				\
										\
	block.field = value;							\
	expect(EXCEPTION_OF(pfault(block)), exception, "a bad " #field " is refused");	\
})

static void test_exceptions(void)
{
	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), pfault(pfault_off())), PRIVILEGED_OPERATION,
	       "it is privileged");
	expect(EXCEPTION_OF(diagnose(0x258, FIRST_TEST_PAGE + 4, 0, 0, 0)), SPECIFICATION,
	       "the block must be aligned");
	expect(EXCEPTION_OF(diagnose(0x258, STORAGE_SIZE - 8, 0, 0, 0)), ADDRESSING,
	       "the block must lie within storage");
	EXPECT_REFUSED(code, 0x259, SPECIFICATION);
	EXPECT_REFUSED(function, 2, SPECIFICATION);
	EXPECT_REFUSED(doublewords, 4, SPECIFICATION);
	EXPECT_REFUSED(version, 1, SPECIFICATION);
	EXPECT_REFUSED(token_address, STORAGE_SIZE, ADDRESSING);
}

void test(void)
{
	test_notices();
	test_exceptions();
}
