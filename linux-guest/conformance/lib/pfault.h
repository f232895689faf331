/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DIAG X'258': notices of page faults. */
#ifndef PFAULT_H
#define PFAULT_H

#include "machine.h"

#define PFAULT_NOT_ACTIVE	4

struct pfault_block {
	u16 code, function, doublewords, version;
	u64 token_address, select_mask, compare_mask, reserved;
};

/* As Linux fills it in. */
static inline struct pfault_block pfault_on(const u64 *token)
{
	return (struct pfault_block){ 0x258, 0, 5, 2, (u64)token,
				      PSW_PROBLEM, PSW_PROBLEM, 1UL << 63 };
}

static inline struct pfault_block pfault_off(void)
{
	return (struct pfault_block){ 0x258, 1, 5, 2 };
}

/* Yields the return code. */
static inline u32 pfault(struct pfault_block block)
{
	return diagnose(0x258, (u64)&block, 0, -1, 0).ry;
}

#endif
