/*
 * What a CPU does differently under cpsim's CP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef S390X_CPSIM_HELPER_H
#define S390X_CPSIM_HELPER_H

#include "system/cpsim.h"
#include "system/cpsim-sharing.h"

/* Added to *@prot below for a page whose entry needs cpsim_redirect_tlb(). */
#define PAGE_CPSIM_SHARED PAGE_TARGET_1

/*
 * Make the page at absolute address @addr resident, and drop PAGE_WRITE from
 * *@prot while its change bit is off.  Returns a program interruption code or
 * 0.  With @may_defer it can instead leave the instruction, to tell the guest
 * that the page is being read from DASD.
 */
int s390_cpsim_access(CPUS390XState *env, hwaddr addr, bool is_write,
                      int *prot, uint64_t *tec, bool may_defer, uintptr_t ra);

/* Returns false if CP has no such DIAGNOSE code. */
bool s390_cpsim_diag(CPUS390XState *env, uint32_t r1, uint32_t r3,
                     uint32_t num, uintptr_t ra);

bool s390_cpsim_has_ext_int(CPUS390XState *env);
void s390_cpsim_ext_int(CPUS390XState *env, LowCore *lowcore);

#endif
