/*
 * Merged pages under cpsim, as a CPU sees them
 *
 * The TLB entry of a merged page is read-only and its addend leads to the
 * shared frame.  All else in it describes the guest's own page.  Translated
 * code is therefore filed under that page: it stays valid when the page is
 * merged or copied, a store invalidates it as usual, and what becomes of the
 * shared frame is of no concern to it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "system/cpsim.h"
#include "system/cpsim-sharing.h"

static size_t last_index(const CPUTLBDescFast *fast)
{
    return fast->mask >> CPU_TLB_ENTRY_BITS;
}

void cpsim_redirect_tlb(CPUState *cs, int mmu_idx, uint64_t addr,
                        hwaddr absolute)
{
    CPUTLB *tlb = &cs->neg.tlb;
    CPUTLBDescFast *fast = &tlb->f[mmu_idx];
    size_t index = (addr >> TARGET_PAGE_BITS) & last_index(fast);
    int64_t offset;

    /*
     * Whoever copies the page withdraws its frame and then takes this lock.
     * So either we find no frame and the copy is complete, or they find the
     * entry.
     */
    qemu_spin_lock(&tlb->c.lock);
    offset = cpsim->shared_frame(absolute);
    if (offset >= 0) {
        fast->table[index].addend =
            cpsim_shared_base + offset - (addr & TARGET_PAGE_MASK);
    }
    qemu_spin_unlock(&tlb->c.lock);
}

static void forget_entries(CPUTLBEntry *entry, size_t count, uintptr_t frame)
{
    for (; count; count--, entry++) {
        if ((entry->addr_read & TARGET_PAGE_MASK) + entry->addend == frame) {
            qatomic_set(&entry->addr_read, entry->addr_read | TLB_INVALID_MASK);
            qatomic_set(&entry->addr_code, entry->addr_code | TLB_INVALID_MASK);
        }
    }
}

/*
 * Like tlb_reset_dirty() this changes the TLBs of running CPUs, so the caller
 * need not wait for them.  A load that is past its TLB check still gets the
 * old bytes, rightly: it began before the store that is being prepared.
 */
void cpsim_forget_frame(uint64_t offset)
{
    uintptr_t frame = cpsim_shared_base + offset;
    CPUState *cs;

    CPU_FOREACH(cs) {
        CPUTLB *tlb = &cs->neg.tlb;

        qemu_spin_lock(&tlb->c.lock);
        for (int i = 0; i < NB_MMU_MODES; i++) {
            if (tlb->c.dirty & (1 << i)) {
                forget_entries(tlb->f[i].table, last_index(&tlb->f[i]) + 1,
                               frame);
                forget_entries(tlb->d[i].vtable, CPU_VTLB_SIZE, frame);
            }
        }
        qemu_spin_unlock(&tlb->c.lock);
    }
}
