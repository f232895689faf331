// SPDX-License-Identifier: GPL-2.0-or-later
#include "machine.h"
#include "report.h"

#define LOWCORE(type, offset)	(*(volatile type *)(offset))
#define EXTERNAL_SUBCODE	LOWCORE(u16, 0x84)
#define EXTERNAL_CODE		LOWCORE(u16, 0x86)
#define PROGRAM_CODE		LOWCORE(u16, 0x8e)
#define EXCEPTION_ADDRESS	LOWCORE(u64, 0xa8)
#define EXTERNAL_OLD		LOWCORE(struct psw, 0x130)
#define PROGRAM_OLD		LOWCORE(struct psw, 0x150)
#define EXTERNAL_NEW		LOWCORE(struct psw, 0x1b0)
#define PROGRAM_NEW		LOWCORE(struct psw, 0x1d0)
#define EXTERNAL_PARAMETER	LOWCORE(u64, 0x11b8)

#define CR0_CLOCK_COMPARATOR	0x800
#define CLOCK_COMPARATOR	0x1004
#define SERVICE_SIGNAL		0x2401
#define TOD_PER_MS		4096000UL
/* QEMU takes a disabled wait at this address for a normal end. */
#define POWER_OFF_ADDRESS	0xfff

struct psw {
	u64 mask, address;
};

struct program_interruption last_program;
struct external_interruption last_external;
void (*discard_handler)(u64 address);
static volatile bool exception_allowed;

void external_entry(void);
void program_entry(void);

void run_tests(void)
{
	EXTERNAL_NEW = (struct psw){ PSW_64_BIT, (u64)external_entry };
	PROGRAM_NEW = (struct psw){ PSW_64_BIT, (u64)program_entry };
	test();
	finish();
}

static u64 instruction_length(u64 address)
{
	static const u8 lengths[] = { 2, 4, 4, 6 };

	return lengths[*(u8 *)address >> 6];
}

void handle_program(void)
{
	last_program = (struct program_interruption){
		PROGRAM_CODE, PROGRAM_OLD.address, EXCEPTION_ADDRESS
	};
	if (!exception_allowed)
		abandon("program interruption %x at %x", (u64)PROGRAM_CODE, PROGRAM_OLD.address);
	exception_allowed = false;
	PROGRAM_OLD.mask &= ~PSW_PROBLEM;
	if (PROGRAM_CODE != BLOCK_VOLATILITY)
		return;
	if (discard_handler)
		discard_handler(EXCEPTION_ADDRESS);
	else
		PROGRAM_OLD.address += instruction_length(PROGRAM_OLD.address);
}

void handle_external(void)
{
	/* Left over from writing to the console. */
	if (EXTERNAL_CODE == SERVICE_SIGNAL)
		return;
	last_external = (struct external_interruption){
		EXTERNAL_CODE, EXTERNAL_SUBCODE, EXTERNAL_PARAMETER
	};
	EXTERNAL_OLD.mask &= ~(PSW_IO | PSW_EXTERNAL | PSW_WAIT | PSW_PROBLEM);
}

void allow_exception(void)
{
	last_program.code = NO_EXCEPTION;
	exception_allowed = true;
}

enum exception exception_taken(void)
{
	exception_allowed = false;
	return last_program.code;
}

void set_psw(u64 bits)
{
	struct psw psw = { PSW_64_BIT | bits };

	asm volatile("	larl	%%r1,0f\n"
		     "	stg	%%r1,8(%0)\n"
		     "	lpswe	0(%0)\n"
		     "0:" : : "a" (&psw) : "1", "cc", "memory");
}

void set_cr0(u64 subclasses)
{
	asm volatile("lctlg 0,0,%0" : : "Q" (subclasses));
}

void set_prefix(u32 address)
{
	asm volatile("spx %0" : : "Q" (address) : "memory");
}

void power_off(void)
{
	struct psw wait = { PSW_64_BIT | PSW_WAIT, POWER_OFF_ADDRESS };

	for (;;)
		asm volatile("lpswe %0" : : "Q" (wait));
}

u64 deadline_in(u64 milliseconds)
{
	u64 now;

	asm volatile("stck %0" : "=Q" (now) : : "cc");
	return now + milliseconds * TOD_PER_MS;
}

bool has_passed(u64 deadline)
{
	return deadline_in(0) > deadline;
}

u16 await_external(u64 subclasses, u64 milliseconds)
{
	u64 deadline = deadline_in(milliseconds);

	asm volatile("sckc %0" : : "Q" (deadline));
	set_cr0(subclasses | CR0_CLOCK_COMPARATOR);
	do
		set_psw(PSW_EXTERNAL | PSW_WAIT);
	while (last_external.code == CLOCK_COMPARATOR && !has_passed(deadline));
	set_cr0(0);
	return last_external.code == CLOCK_COMPARATOR ? 0 : last_external.code;
}

/* QEMU takes the code from the instruction alone, without adding a base register. */
#define DIAGNOSE_CASE(code)								\
	case code:									\
		asm volatile("	spm	%0\n"						\
			     "	diag	%%r2,%%r4," #code "\n"				\
			     "	ipm	%0"						\
			     : "+&d" (cc), "+d" (r2), "+d" (r3), "+d" (r4), "+d" (r5)	\
			     : : "cc", "memory");					\
		break

struct diagnose diagnose(u64 code, u64 rx, u64 rx1, u64 ry, u64 ry1)
{
	register u64 r2 asm("2") = rx, r3 asm("3") = rx1;
	register u64 r4 asm("4") = ry, r5 asm("5") = ry1;
	u32 cc = 3 << 28;

	switch (code) {
	DIAGNOSE_CASE(0x008); DIAGNOSE_CASE(0x00c); DIAGNOSE_CASE(0x010);
	DIAGNOSE_CASE(0x204); DIAGNOSE_CASE(0x258); DIAGNOSE_CASE(0x2fc);
	DIAGNOSE_CASE(0x064); DIAGNOSE_CASE(0x0dc); DIAGNOSE_CASE(0xffc);
	default:
		abandon("no instruction for DIAGNOSE X'%x'", code);
	}
	return (struct diagnose){ r2, r3, r4, r5, cc >> 28 };
}
