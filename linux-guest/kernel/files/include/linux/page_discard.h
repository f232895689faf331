/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hooks for page cache that the hypervisor may discard. The rules that they
 * enforce are explained in mm/page_discard.c.
 */
#ifndef _LINUX_PAGE_DISCARD_H
#define _LINUX_PAGE_DISCARD_H

#include <linux/mm.h>
#include <linux/pagemap.h>

/* The ways to come across a discarded folio, for the statistics. */
enum discard_path {
	DISCARD_READ,
	DISCARD_SPLICE,
	DISCARD_SENDFILE,
	DISCARD_WRITE,
	DISCARD_TRUNCATE,
	DISCARD_LOOKUP,
	DISCARD_PAGE_FAULT,
	DISCARD_FAULT_AROUND,
	DISCARD_COW,
	DISCARD_FORK,
	DISCARD_GUP,
	DISCARD_GUP_FAST,
	DISCARD_DIRECT_IO,
	DISCARD_MLOCK,
	DISCARD_MIGRATE,
	DISCARD_SPLIT,
	DISCARD_NEIGHBOUR,
	DISCARD_USER_ACCESS,
	DISCARD_KERNEL_ACCESS,
	DISCARD_ATOMIC_ACCESS,
	/* Counted on top of the path that met it. */
	DISCARD_LARGE_FOLIO,
	NR_DISCARD_PATHS
};

#ifdef CONFIG_PAGE_DISCARD

static __always_inline bool page_discard_enabled(void)
{
	return static_branch_unlikely(&page_discard_key);
}

static inline bool folio_test_discarded(const struct folio *folio)
{
	return page_discard_enabled() && test_bit(PG_discarded, &folio->flags);
}

/* True if the folio is volatile, or another CPU may be about to make it so. */
static inline bool folio_maybe_volatile(const struct folio *folio)
{
	if (!page_discard_enabled())
		return false;
	/* Our reference before the flags; pairs with folio_try_make_volatile(). */
	smp_mb__after_atomic();
	return READ_ONCE(folio->flags) & (BIT(PG_volatile) | BIT(PG_hinting));
}

/* The folio is being mapped by @vma. */
static inline void page_discard_note_mapping(struct folio *folio,
					     struct vm_area_struct *vma)
{
	if (page_discard_enabled() && (vma->vm_flags & VM_LOCKED))
		set_bit(PG_keep_stable, &folio->flags);
}

#else

static inline bool page_discard_enabled(void) { return false; }
static inline bool folio_test_discarded(const struct folio *folio) { return false; }
static inline bool folio_maybe_volatile(const struct folio *folio) { return false; }
static inline void page_discard_note_mapping(struct folio *folio,
					     struct vm_area_struct *vma) { }

#endif /* CONFIG_PAGE_DISCARD */

/* Without CONFIG_PAGE_DISCARD, every call to these is dead code. */
bool __folio_make_stable(struct folio *folio, enum discard_path path);
void __page_discard_fork(struct folio *folio);
bool __page_discard_pte_fault(struct vm_fault *vmf);
bool __page_discard_pending(struct address_space *mapping, pgoff_t index);
void page_discard_drop(struct folio *folio);
void page_discard_drop_locked(struct folio *folio);
void page_discard_reread(struct file *file, pgoff_t index, vm_flags_t vma_flags);
void page_discard_fault(unsigned long pfn, enum discard_path path);
void page_discard_count(enum discard_path path);

/**
 * folio_make_stable - Claim the contents of a folio.
 * @folio: A folio on which the caller has just taken a reference.
 * @path: Who is asking.
 *
 * Context: Any but NMI.
 * Return: %true if the contents are intact; they then stay so until the
 * reference is dropped. %false if they are gone and must not be touched.
 */
static inline bool folio_make_stable(struct folio *folio, enum discard_path path)
{
	return !folio_maybe_volatile(folio) || __folio_make_stable(folio, path);
}

/* As folio_make_stable(), on behalf of __filemap_get_folio(). */
static inline bool folio_make_stable_fgp(struct folio *folio, fgf_t fgp_flags)
{
	if (!folio_maybe_volatile(folio))
		return true;
	if (fgp_flags & FGP_WRITE)
		return __folio_make_stable(folio, DISCARD_WRITE);
	if (fgp_flags & FGP_FOR_MMAP)
		return __folio_make_stable(folio, DISCARD_PAGE_FAULT);
	if (fgp_flags & FGP_LOCK)
		return __folio_make_stable(folio, DISCARD_TRUNCATE);
	return __folio_make_stable(folio, DISCARD_LOOKUP);
}

/*
 * May fault-around map this locked folio? A read-only PTE can point at a
 * volatile page, so most mappings need no change of state.
 */
static inline bool page_discard_may_map(struct folio *folio, struct vm_area_struct *vma)
{
	if (!folio_maybe_volatile(folio))
		return true;
	if (vma_is_shared_maywrite(vma) || (vma->vm_flags & VM_LOCKED) ||
	    (folio_test_pmd_mappable(folio) && has_transparent_hugepage()))
		return __folio_make_stable(folio, DISCARD_FAULT_AROUND);
	return !folio_test_discarded(folio);
}

/* mlock() has found the folio mapped in @vma, and holds the page table lock. */
static inline void page_discard_mlock(struct folio *folio, struct vm_area_struct *vma)
{
	if (!page_discard_enabled() || !(vma->vm_flags & VM_LOCKED) || folio_test_anon(folio))
		return;
	page_discard_note_mapping(folio, vma);
	/* If it is too late for that, populating the vma replaces the folio. */
	folio_make_stable(folio, DISCARD_MLOCK);
}

/* fork() has taken references for new PTEs, and has yet to raise the mapcount. */
static inline void page_discard_fork(struct folio *folio)
{
	if (folio_maybe_volatile(folio))
		__page_discard_fork(folio);
}

/*
 * A fault has found a present PTE. Returns true, with the page table lock
 * released, if the PTE pointed at a discarded folio and is gone.
 */
static inline bool page_discard_pte_fault(struct vm_fault *vmf)
{
	return page_discard_enabled() && vmf->vma->vm_file && __page_discard_pte_fault(vmf);
}

/* Did a lookup miss because a discarded folio is in the way? */
static inline bool page_discard_pending(struct address_space *mapping, pgoff_t index)
{
	return page_discard_enabled() && __page_discard_pending(mapping, index);
}

/*
 * A folio gets its chance to become volatile when a reference is dropped. These
 * bracket the unlocking of a folio by someone who has no reference to drop.
 */
static inline bool page_discard_hold(struct folio *folio)
{
	if (!page_discard_enabled())
		return false;
	folio_get(folio);
	return true;
}

static inline void page_discard_release(struct folio *folio, bool held)
{
	if (held)
		folio_put(folio);
}

#endif /* _LINUX_PAGE_DISCARD_H */
