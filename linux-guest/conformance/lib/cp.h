/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CP commands by DIAG 8, and IUCV. */
#ifndef CP_H
#define CP_H

#include "machine.h"

#define WANT_RESPONSE	0x40000000UL

/* In EBCDIC. The text lasts until the next call. */
const u8 *ebcdic(const char *text);
bool starts_with(const void *ebcdic_text, const char *text);

/* Yields the return code. */
u64 cp(const char *command);
void cp_must(const char *command);
bool cp_answers(const char *command, const char *part);

enum iucv_function {
	IUCV_QUERY = 0,
	IUCV_RETRIEVE_BUFFER = 2,
	IUCV_RECEIVE = 5,
	IUCV_REJECT = 8,
	IUCV_CONNECT = 11,
	IUCV_DECLARE_BUFFER = 12,
	IUCV_SEVER = 15,
	IUCV_SET_MASK = 16,
	IUCV_SET_CONTROL_MASK = 17,
};

#define IUCV_INTERRUPTION	0x4000
#define IUCV_ALL_ENABLED	0xf8

/* A parameter list, or an interrupt buffer. */
struct iucv_list {
	union {
		u16 path;
		u8 mask;
	};
	u8 flags;
	union {
		u8 code;
		u8 type;
	};
	union {
		u32 message;
		u16 limit;
	};
	union {
		u8 userid[8];
		struct {
			u32 class, buffer;
		};
	};
	u32 length;
	u8 rest[20];
} ALIGNED(8);

/* Yields the condition code; GR1 afterwards is left in iucv_gr1. */
int iucv(u64 function, void *list);
extern u64 iucv_gr1;

/* These yield the code that CP stores when it refuses, or 0. */
int iucv_declare(struct iucv_list *buffer);
int iucv_connect(const char *service, u16 *path);

#endif
