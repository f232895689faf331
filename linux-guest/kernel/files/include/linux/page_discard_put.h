/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one page discard hook that <linux/mm.h> needs. The others are in
 * <linux/page_discard.h>, so that changing them rebuilds only mm/.
 */
#ifndef _LINUX_PAGE_DISCARD_PUT_H
#define _LINUX_PAGE_DISCARD_PUT_H

#include <linux/jump_label.h>
#include <linux/mm_types.h>
#include <linux/page-flags.h>

#ifdef CONFIG_PAGE_DISCARD

DECLARE_STATIC_KEY_FALSE(page_discard_key);

#define PAGE_DISCARD_NEEDED	(BIT(PG_uptodate) | BIT(PG_lru))
#define PAGE_DISCARD_FORBIDDEN	(BIT(PG_dirty) | BIT(PG_writeback) |	\
				 BIT(PG_swapbacked) | BIT(PG_mlocked) |	\
				 BIT(PG_unevictable) | BIT(PG_volatile))

void folio_try_make_volatile(struct folio *folio, int refs);

static __always_inline bool folio_flags_allow_volatile(const struct folio *folio)
{
	return (READ_ONCE(folio->flags) &
		(PAGE_DISCARD_NEEDED | PAGE_DISCARD_FORBIDDEN)) == PAGE_DISCARD_NEEDED;
}

/* The caller is about to drop @refs references, and is done with the contents. */
static __always_inline void page_discard_before_put(struct folio *folio, int refs)
{
	if (static_branch_unlikely(&page_discard_key) &&
	    folio_flags_allow_volatile(folio))
		folio_try_make_volatile(folio, refs);
}

#else

static inline void page_discard_before_put(struct folio *folio, int refs)
{
}

#endif /* CONFIG_PAGE_DISCARD */
#endif /* _LINUX_PAGE_DISCARD_PUT_H */
