/*
 * Merged pages under cpsim
 *
 * A merged page is a hole in guest storage.  Its bytes are in one of CP's
 * shared frames, which every guest maps read-only.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef SYSTEM_CPSIM_SHARING_H
#define SYSTEM_CPSIM_SHARING_H

#include "exec/hwaddr.h"

/* The shared frames, which are in no address space.  Empty without cpsim. */
extern MemoryRegion *cpsim_shared;
extern uintptr_t cpsim_shared_base, cpsim_shared_size;

static inline bool cpsim_is_shared(const void *host)
{
    return (uintptr_t)host - cpsim_shared_base < cpsim_shared_size;
}

/* system/cpsim-sharing.c */
void cpsim_sharing_create(void);

/*
 * Like cpsim_access() for a read, but a merged page stays merged.  Returns the
 * region that has the bytes, at the new *@offset, or NULL to refuse.
 */
MemoryRegion *cpsim_translate_read(hwaddr *offset, hwaddr *length, bool by_cp);

#ifdef CONFIG_USER_ONLY
#define cpsim_code_source(host, page) (host)
#else
/*
 * Where to read the code at RAM address @page, which was found at @host before
 * the translator locked that page.  It may have been copied and changed since.
 */
void *cpsim_code_source(void *host, uint64_t page);
#endif

/* target/s390x/tcg/cpsim_sharing.c */

/* Point the new TLB entry for @addr at the shared frame of page @absolute. */
void cpsim_redirect_tlb(CPUState *cs, int mmu_idx, uint64_t addr,
                        hwaddr absolute);
void cpsim_forget_frame(uint64_t offset);

#endif
