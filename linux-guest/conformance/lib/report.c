// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>
#include "report.h"

#define SCLP_WRITE_MASK		0x00780005
#define SCLP_WRITE_DATA		0x00760005
#define EVENT_ASCII		0x1a
#define EVENT_ASCII_MASK	0x40

struct text {
	char bytes[256];
	u16 length;
};

static u64 rules, failures;

static void append(struct text *text, const char *more)
{
	while (*more && text->length < sizeof(text->bytes) - 1)
		text->bytes[text->length++] = *more++;
	text->bytes[text->length] = 0;
}

static void append_number(struct text *text, u64 number, u64 base)
{
	if (number >= base)
		append_number(text, number / base, base);
	append(text, (char[]){ "0123456789ABCDEF"[number % base], 0 });
}

static void append_formatted(struct text *text, const char *form, va_list values)
{
	for (; *form; form++) {
		if (*form != '%')
			append(text, (char[]){ *form, 0 });
		else if (*++form == 's')
			append(text, va_arg(values, const char *));
		else
			append_number(text, va_arg(values, u64), *form == 'x' ? 16 : 10);
	}
}

#define FORMATTED(form) ({			\
	struct text text = {};			\
	va_list values;				\
						\
	va_start(values, form);			\
	append_formatted(&text, form, values);	\
	va_end(values);				\
	text;					\
})

const char *format(const char *form, ...)
{
	static struct text last;

	last = FORMATTED(form);
	return last.bytes;
}

/* QEMU completes a service call before the instruction ends. */
static void service_call(u64 command, void *block)
{
	asm volatile(".insn rre,0xb2200000,%0,%1" : : "d" (command), "a" (block) : "cc", "memory");
}

static void print(const char *form, ...)
{
	static struct {
		u16 length, header[3], reserved, mask_length;
		u32 receive, send, sclp_receive, sclp_send;
	} mask ALIGNED(PAGE_SIZE);
	static struct {
		u16 length, header[3], event_length;
		u8 type, flags[3];
		struct text text;
	} data ALIGNED(PAGE_SIZE);
	struct text line = FORMATTED(form);

	/* Every time, since a reset turns the console off. */
	mask = (typeof(mask)){ sizeof(mask), .mask_length = 4, .send = EVENT_ASCII_MASK };
	service_call(SCLP_WRITE_MASK, &mask);
	data = (typeof(data)){ offsetof(typeof(data), text) + line.length,
			       .type = EVENT_ASCII, .text = line };
	data.event_length = data.length - offsetof(typeof(data), event_length);
	service_call(SCLP_WRITE_DATA, &data);
}

void expect(u64 value, u64 wanted, const char *rule, ...)
{
	struct text name = FORMATTED(rule);

	rules++;
	if (value == wanted) {
		print("PASS: %s\n", name.bytes);
	} else {
		failures++;
		print("FAIL: %s (got X'%x', wanted X'%x')\n", name.bytes, value, wanted);
	}
}

void check(bool holds, const char *rule)
{
	expect(holds, true, "%s", rule);
}

void abandon(const char *why, ...)
{
	struct text cause = FORMATTED(why);

	rules++;
	failures++;
	print("FAIL: %s\n", cause.bytes);
	finish();
}

void finish(void)
{
	print("SUMMARY: %u tests, %u unexpected failures\n", rules, failures);
	print("EXIT: STATUS=%u\n", failures ? 3UL : 1UL);
	power_off();
}
