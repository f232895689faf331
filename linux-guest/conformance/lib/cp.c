// SPDX-License-Identifier: GPL-2.0-or-later
#include "cp.h"
#include "report.h"

static u8 response[2048];
static u64 response_length;
u64 iucv_gr1;

static u8 ebcdic_of(char character)
{
	static const struct {
		char first, last;
		u8 code;
	} runs[] = {
		{ 'A', 'I', 0xc1 }, { 'J', 'R', 0xd1 }, { 'S', 'Z', 0xe2 }, { '0', '9', 0xf0 },
		{ ' ', ' ', 0x40 }, { '*', '*', 0x5c }, { '-', '-', 0x60 }, { ',', ',', 0x6b },
		{ '=', '=', 0x7e }, { '/', '/', 0x61 }, { ':', ':', 0x7a }, { '\n', '\n', 0x15 },
		{ 'a', 'i', 0x81 }, { 'j', 'r', 0x91 }, { 's', 'z', 0xa2 }, { '_', '_', 0x6d },
		{ '%', '%', 0x6c },
	};

	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		if (character >= runs[i].first && character <= runs[i].last)
			return runs[i].code + character - runs[i].first;
	abandon("no EBCDIC code for X'%x'", (u64)character);
}

const u8 *ebcdic(const char *text)
{
	static u8 converted[256];

	for (size_t i = 0; text[i]; i++)
		converted[i] = ebcdic_of(text[i]);
	return converted;
}

bool starts_with(const void *ebcdic_text, const char *text)
{
	return !memcmp(ebcdic_text, ebcdic(text), strlen(text));
}

u64 cp(const char *command)
{
	struct diagnose result = diagnose(8, (u64)ebcdic(command), (u64)response,
					  WANT_RESPONSE | strlen(command), sizeof(response));

	response_length = result.cc ? 0 : result.ry1;
	return result.ry;
}

void cp_must(const char *command)
{
	u64 code = cp(command);

	if (code)
		abandon("%s gave return code %u", command, code);
}

bool cp_answers(const char *command, const char *part)
{
	cp_must(command);
	for (size_t at = 0; at + strlen(part) <= response_length; at++)
		if (starts_with(response + at, part))
			return true;
	return false;
}

int iucv(u64 function, void *list)
{
	register u64 r0 asm("0") = function, r1 asm("1") = (u64)list;
	u32 cc;

	asm volatile("	.long	0xb2f01000\n"
		     "	ipm	%0"
		     : "=d" (cc), "+d" (r0), "+d" (r1) : : "cc", "memory");
	iucv_gr1 = r1;
	return cc >> 28;
}

int iucv_declare(struct iucv_list *buffer)
{
	struct iucv_list list = { .buffer = (u64)buffer };

	return iucv(IUCV_DECLARE_BUFFER, &list) ? list.code : 0;
}

int iucv_connect(const char *service, u16 *path)
{
	struct iucv_list list = { .limit = 255 };

	memcpy(list.userid, ebcdic(service), sizeof(list.userid));
	if (iucv(IUCV_CONNECT, &list))
		return list.code;
	*path = list.path;
	return 0;
}
