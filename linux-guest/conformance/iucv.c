// SPDX-License-Identifier: GPL-2.0-or-later
/* IUCV, as far as *MSG goes. */
#include "lib/cp.h"
#include "lib/pages.h"
#include "lib/report.h"

#define CONNECTION_COMPLETE	2
#define MESSAGE_PENDING		9
#define MATCH_PATH_ID_CLASS	0x07
#define BAD_PATH		1
#define BUFFER_TOO_SHORT	5
#define NOT_LOGGED_ON		11
#define ALREADY_DECLARED	0x13
#define NOT_RECEIVING		57
/* Long enough for an interruption that is already pending. */
#define MOMENT_MS		50

static struct iucv_list interrupt;
static u16 path;

static void set_mask(u8 mask)
{
	iucv(IUCV_SET_MASK, &(struct iucv_list){ .mask = mask });
}

static bool await(u8 type, u64 milliseconds)
{
	interrupt.type = 0;
	return await_external(CR0_IUCV, milliseconds) == IUCV_INTERRUPTION &&
	       interrupt.type == type;
}

/* Waits for a message, and yields the list that receives it. */
static struct iucv_list next_message(u64 buffer, u32 length)
{
	if (!await(MESSAGE_PENDING, PATIENCE_MS))
		abandon("no message arrived");
	return (struct iucv_list){ .path = interrupt.path, .flags = MATCH_PATH_ID_CLASS,
				   .message = interrupt.message, .class = interrupt.class,
				   .buffer = buffer, .length = length };
}

static bool next_message_is(const char *text)
{
	u64 buffer = fresh_page();
	struct iucv_list list = next_message(buffer, PAGE_SIZE);

	return !iucv(IUCV_RECEIVE, &list) && starts_with((void *)buffer + 8, text);
}

static void test_connection(void)
{
	u64 limit;

	check(!iucv(IUCV_QUERY, &interrupt) && iucv_gr1, "QUERY gives the connection limit in GR1");
	limit = iucv_gr1;
	expect(EXCEPTION_OF(iucv_connect("*MSG    ", &path)), OPERATION,
	       "CONNECT needs an interrupt buffer");
	expect(iucv_declare(&interrupt), 0, "DECLARE BUFFER succeeds");
	expect(iucv_declare(&interrupt), ALREADY_DECLARED, "but only once");
	set_mask(IUCV_ALL_ENABLED);
	iucv(IUCV_SET_CONTROL_MASK, &(struct iucv_list){ .mask = IUCV_ALL_ENABLED });
	expect(iucv_connect("NOBODY  ", &path), NOT_LOGGED_ON, "CONNECT to nobody is refused");
	check(!iucv_connect("*MSG    ", &path) && path < limit, "CONNECT to *MSG gives a path");
	check(await(CONNECTION_COMPLETE, PATIENCE_MS), "an interruption completes the connection");
	expect(cp("SMSG * EARLY"), NOT_RECEIVING, "SMSG fails until SET SMSG IUCV");
	cp_must("SET SMSG IUCV");
}

static void test_receive(void)
{
	u64 buffer = page_on_dasd();
	struct iucv_list list, again;

	cp_must("SMSG * HELLO");
	again = list = next_message(buffer, 20);
	check(interrupt.path == path && interrupt.length == 13,
	      "a message's interruption gives its path and length");
	check(!iucv(IUCV_RECEIVE, &list) && starts_with((void *)buffer, "TESTER  HELLO"),
	      "RECEIVE stores the sender and the text, even into a page on DASD");
	expect(list.length, 7, "RECEIVE leaves the buffer's residual length");
	expect(iucv(IUCV_RECEIVE, &again), 2, "a message can be received only once");

	buffer = fresh_page();
	cp_must("SMSG * TOO LONG");
	list = next_message(buffer, 8);
	check(iucv(IUCV_RECEIVE, &list) == 1 && list.code == BUFFER_TOO_SHORT && !load(buffer + 8),
	      "a short buffer gives code 5, and is not overrun");

	cp_must("SMSG * UNWANTED");
	again = list = next_message(buffer, 20);
	check(!iucv(IUCV_REJECT, &list) && iucv(IUCV_RECEIVE, &again) == 2,
	      "REJECT drops a message");

	cp_must("SMSG * NOWHERE");
	list = next_message(STORAGE_SIZE, 20);
	again = list;
	again.path++;
	check(iucv(IUCV_RECEIVE, &again) == 1 && again.code == BAD_PATH,
	      "RECEIVE on an unknown path gives code 1");
	expect(EXCEPTION_OF(iucv(IUCV_RECEIVE, &list)), ADDRESSING,
	       "the message buffer must lie within storage");
}

static void test_masks(void)
{
	cp_must("SMSG * FIRST\nSMSG * SECOND");
	expect(await_external(0, MOMENT_MS), 0, "CR0 bit 62 holds interruptions back");
	set_mask(0);
	expect(await_external(CR0_IUCV, MOMENT_MS), 0, "so does SET MASK");
	set_mask(IUCV_ALL_ENABLED);
	check(next_message_is("FIRST") && next_message_is("SECOND"),
	      "held messages then arrive in order");
}

static void test_exceptions(void)
{
	expect(EXCEPTION_OF(set_psw(PSW_PROBLEM), iucv(IUCV_QUERY, &interrupt)), OPERATION,
	       "IUCV does not exist in problem state");
	expect(EXCEPTION_OF(iucv(99, &interrupt)), OPERATION, "an unknown function is refused");
	expect(EXCEPTION_OF(iucv(IUCV_SET_MASK, (void *)FIRST_TEST_PAGE + 4)), SPECIFICATION,
	       "the parameter list must be aligned");
	expect(EXCEPTION_OF(iucv(IUCV_SET_MASK, (void *)STORAGE_SIZE)), ADDRESSING,
	       "the parameter list must lie within storage");
}

static void test_ending(void)
{
	struct iucv_list list = { .path = path };

	expect(iucv(IUCV_SEVER, &list), 0, "SEVER ends the path");
	check(iucv(IUCV_SEVER, &list) == 1 && list.code == BAD_PATH, "but only once");
	expect(cp("SMSG * LATE"), NOT_RECEIVING, "SMSG then fails");
	expect(iucv(IUCV_RETRIEVE_BUFFER, &list), 0, "RETRIEVE BUFFER succeeds");
	expect(EXCEPTION_OF(iucv_declare((void *)STORAGE_SIZE)), ADDRESSING,
	       "an interrupt buffer must lie within storage");
	expect(iucv_declare(&interrupt), 0, "a buffer can be declared again");
}

void test(void)
{
	test_connection();
	test_receive();
	test_masks();
	test_exceptions();
	test_ending();
}
