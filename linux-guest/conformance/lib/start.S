/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Entry points: IPL, interruptions, and the return from a reset. */

#define FRAME		160
#define SAVE_AREA	0x200

	.text
	.globl	start
start:	sam64
	larl	%r15,stack_top - FRAME
	brasl	%r14,run_tests

/* Runs a C handler on a stack of its own, then loads the old PSW. */
	.macro	interruption name, old_psw
	.globl	\name\()_entry
\name\()_entry:
	stmg	%r0,%r15,SAVE_AREA
	larl	%r15,handler_stack_top - FRAME
	brasl	%r14,handle_\name
	lmg	%r0,%r15,SAVE_AREA
	lpswe	\old_psw
	.endm

	interruption external, 0x130
	interruption program, 0x150

/*
 * void diag308(u64 subcode)
 * Subcodes 0 and 1 go on at the short PSW at address 0, without registers.
 */
	.globl	diag308
diag308:
	stmg	%r6,%r15,48(%r15)
	stg	%r15,SAVE_AREA
	larl	%r1,0f
	oihf	%r1,0x00080000
	oilf	%r1,0x80000000
	stg	%r1,0
	lghi	%r0,0
	diag	%r0,%r2,0x308
0:	sam64
	lg	%r15,SAVE_AREA
	lmg	%r6,%r15,48(%r15)
	br	%r14

	.bss
	.balign	4096
	.space	32768
stack_top:
	.space	8192
handler_stack_top:

	.section .note.GNU-stack,"",@progbits
