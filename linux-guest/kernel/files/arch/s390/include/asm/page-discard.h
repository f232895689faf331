/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Volatile pages with the collaborative memory management assist.
 */
#ifndef _ASM_S390_PAGE_DISCARD_H
#define _ASM_S390_PAGE_DISCARD_H

#include <linux/mm.h>
#include <asm/page-states.h>

/* ESSA returns the state before the operation: usage volatile, content zero. */
#define ESSA_STATE_MASK		0x0f
#define ESSA_STATE_DISCARDED	0x0f

static inline bool essa_was_discarded(unsigned long state)
{
	return (state & ESSA_STATE_MASK) == ESSA_STATE_DISCARDED;
}

static inline bool arch_has_page_discard(void)
{
	return cmma_flag;
}

static inline bool arch_page_is_discarded(struct page *page)
{
	return essa_was_discarded(essa(page_to_phys(page), ESSA_GET_STATE));
}

static inline void arch_folio_set_volatile(struct folio *folio)
{
	__set_page_state(folio_address(folio), folio_nr_pages(folio), ESSA_SET_VOLATILE);
}

/* Returns false at the first discarded page, which stays discarded. */
static inline bool arch_folio_set_stable(struct folio *folio)
{
	unsigned long paddr = page_to_phys(&folio->page);
	unsigned long end = paddr + folio_size(folio);

	for (; paddr < end; paddr += PAGE_SIZE) {
		if (essa_was_discarded(essa(paddr, ESSA_SET_STABLE_IF_RESIDENT)))
			return false;
	}
	return true;
}

#endif /* _ASM_S390_PAGE_DISCARD_H */
