/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPU: control state and interruptions. DAT is off, so all addresses are real. */
#ifndef MACHINE_H
#define MACHINE_H

#include <stdbool.h>
#include <stddef.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define PAGE_SIZE	4096UL
#define MIB		(1UL << 20)
/* The runner gives every guest this much storage. */
#define STORAGE_SIZE	(32 * MIB)

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define ALIGNED(bytes)		__attribute__((aligned(bytes)))

#define PSW_IO		0x0200000000000000UL
#define PSW_EXTERNAL	0x0100000000000000UL
#define PSW_WAIT	0x0002000000000000UL
#define PSW_PROBLEM	0x0001000000000000UL
#define PSW_64_BIT	0x0000000180000000UL

#define CR0_SERVICE	0x200
#define CR0_IUCV	0x002

enum exception {
	NO_EXCEPTION = 0x00,
	OPERATION = 0x01,
	PRIVILEGED_OPERATION = 0x02,
	ADDRESSING = 0x05,
	SPECIFICATION = 0x06,
	BLOCK_VOLATILITY = 0x1a,
};

struct program_interruption {
	u16 code;
	u64 instruction;	/* from the old PSW */
	u64 address;		/* the translation-exception identification */
};

struct external_interruption {
	u16 code;
	u16 subcode;
	u64 parameter;
};

extern struct program_interruption last_program;
extern struct external_interruption last_external;

/* If set, called on a block-volatility exception; the instruction is then retried. */
extern void (*discard_handler)(u64 address);

void allow_exception(void);
enum exception exception_taken(void);

/* Runs the statements, and yields the exception that they raised, if any. */
#define EXCEPTION_OF(...)	({ allow_exception(); __VA_ARGS__; exception_taken(); })

/* Adds these PSW bits until the next interruption. */
void set_psw(u64 bits);
void set_cr0(u64 subclasses);
void set_prefix(u32 address);
void diag308(u64 subcode);
void power_off(void) __attribute__((noreturn));

/* Waits for an interruption of these CR0 subclasses. Yields its code, or 0 if none came. */
u16 await_external(u64 subclasses, u64 milliseconds);

/* Far longer than anything should take, even on a busy host. */
#define PATIENCE_MS	20000

u64 deadline_in(u64 milliseconds);
bool has_passed(u64 deadline);

/* A DIAGNOSE with Rx, Rx+1, Ry and Ry+1. The condition code is 3 beforehand. */
struct diagnose {
	u64 rx, rx1, ry, ry1;
	int cc;
};

struct diagnose diagnose(u64 code, u64 rx, u64 rx1, u64 ry, u64 ry1);

void *memset(void *to, int byte, size_t length);
void *memcpy(void *to, const void *from, size_t length);
int memcmp(const void *left, const void *right, size_t length);
size_t strlen(const char *text);

#endif
