// SPDX-License-Identifier: GPL-2.0-only
/*
 * Page cache that the hypervisor may discard.
 *
 * A clean folio can be read from its file again, so a host that is short of
 * memory need not page it out. Three rules make that safe:
 *
 * 1. A folio becomes volatile only while its sole users are the page cache and
 *    read-only PTEs. Both can be taken away at any time.
 * 2. Whoever else takes a reference in order to reach the contents first calls
 *    folio_make_stable(), and treats failure as a cache miss.
 * 3. A discarded page never becomes stable again, for it would read as zeroes.
 *    It keeps faulting until it has been through the page allocator.
 *
 * PG_hinting is a bit lock, taken with interrupts off, that keeps PG_volatile
 * in step with the host's state.
 */

#include <linux/debugfs.h>
#include <linux/init.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/bit_spinlock.h>
#include <linux/page_discard.h>
#include <linux/pagevec.h>
#include <linux/percpu.h>
#include <linux/seq_file.h>
#include <linux/workqueue.h>
#include <asm/page-discard.h>

#include "internal.h"

/* The most that is read again on each side of a discarded folio, in pages. */
#define REREAD_AHEAD		(SZ_1M / PAGE_SIZE)
#define REREAD_AROUND		(SZ_64K / PAGE_SIZE)
/* page_cache_ra_order() adds 2 to this. */
#define REREAD_ORDER		3

DEFINE_STATIC_KEY_FALSE(page_discard_key);
EXPORT_SYMBOL(page_discard_key);

static DEFINE_PER_CPU(unsigned long [NR_DISCARD_PATHS], discards_met);

/* Folios that stay stable for now. Only a hint, so it holds no references. */
struct deferred_folios {
	unsigned long *pfns;
	unsigned long delay;
	struct delayed_work work;
};

/*
 * Buffer heads outlive writeback, and would keep all that was ever written
 * stable. They cannot be freed from the interrupt in which writeback ends.
 */
static struct deferred_folios with_buffers = { .delay = HZ / 2 };

/*
 * A host takes every volatile page before any stable one. While it is paging,
 * a program would lose its text again before it had run for long.
 */
static struct deferred_folios text_in_use = { .delay = 10 * HZ };

static unsigned long nr_pfns __ro_after_init;

void page_discard_count(enum discard_path path)
{
	this_cpu_inc(discards_met[path]);
}

/*
 * The number of PTEs, if they, the page cache and the caller's @refs are the
 * only references. Otherwise -1.
 */
static int folio_mapcount_if_unused(struct folio *folio, int refs)
{
	int others = folio_ref_count(folio) - refs;
	int mapcount;

	/*
	 * Count before mapcount: an unmap in between then looks like one more
	 * user, and never like one less. The mapcount cannot rise unnoticed,
	 * since faults need the folio lock and fork() waits for PG_hinting.
	 */
	smp_rmb();
	mapcount = folio_mapcount(folio);
	if (others != folio_nr_pages(folio) + folio_test_private(folio) + mapcount)
		return -1;
	return mapcount;
}

/*
 * Can nobody have stored to the folio since it was last written, nor do so
 * without its lock? The caller holds that lock and PG_hinting.
 */
static bool folio_is_idle(struct folio *folio, int refs)
{
	int mapcount;

	/*
	 * Either we see a new user's reference, or folio_maybe_volatile() sees
	 * PG_hinting. The flags come after the count, because a user may dirty
	 * the folio just before leaving.
	 */
	smp_mb__after_atomic();
	mapcount = folio_mapcount_if_unused(folio, refs);
	if (mapcount < 0 || !folio_flags_allow_volatile(folio))
		return false;
	if (!mapcount) {
		if (test_bit(PG_keep_stable, &folio->flags))
			clear_bit(PG_keep_stable, &folio->flags);
		return true;
	}
	if (folio_test_large(folio) && folio_entire_mapcount(folio))
		return false;
	return !test_bit(PG_keep_stable, &folio->flags) &&
	       !mapping_writably_mapped(folio->mapping);
}

static bool folio_can_be_reread(struct folio *folio)
{
	struct address_space *mapping = folio->mapping;

	if (!mapping || folio_mapping_flags(folio) || !S_ISREG(mapping->host->i_mode))
		return false;
	return mapping->host->i_sb->s_type->fs_flags & FS_PAGE_DISCARD;
}

/* A file system that writes can reach the contents through its private data. */
static bool folio_has_buffers(struct folio *folio)
{
	return folio_test_private(folio) && folio->mapping->a_ops->dirty_folio;
}

/*
 * Whoever has a folio pinned dirties it without asking the file system, which
 * loses the store if the buffers have gone. So only an idle folio gives them up.
 * A new pin for writing needs a write fault, which makes them again.
 */
static void release_idle_buffers(struct folio *folio)
{
	bool idle;

	local_irq_disable();
	bit_spin_lock(PG_hinting, &folio->flags);
	idle = folio_is_idle(folio, 1);
	bit_spin_unlock(PG_hinting, &folio->flags);
	local_irq_enable();
	if (idle)
		filemap_release_folio(folio, GFP_NOWAIT);
}

/* Give a folio another chance to become volatile. */
static void revisit_folio(struct page *page)
{
	struct folio *folio = page_folio(page);

	/* The page may have been reused since it was deferred. */
	if (!folio_try_get(folio))
		return;
	if (folio_flags_allow_volatile(folio) && folio_trylock(folio)) {
		if (folio_can_be_reread(folio) && folio_has_buffers(folio))
			release_idle_buffers(folio);
		folio_unlock(folio);
	}
	folio_put(folio);
}

static void revisit_folios(struct work_struct *work)
{
	struct deferred_folios *set = container_of(work, struct deferred_folios, work.work);
	unsigned long pfn;

	for_each_set_bit(pfn, set->pfns, nr_pfns) {
		clear_bit(pfn, set->pfns);
		if (pfn_to_online_page(pfn))
			revisit_folio(pfn_to_page(pfn));
		cond_resched();
	}
}

static void defer_folio(struct deferred_folios *set, struct folio *folio)
{
	if (folio_pfn(folio) >= nr_pfns)
		return;
	set_bit(folio_pfn(folio), set->pfns);
	queue_delayed_work(system_unbound_wq, &set->work, set->delay);
}

static bool folio_is_deferred(struct deferred_folios *set, struct folio *folio)
{
	return folio_pfn(folio) < nr_pfns && test_bit(folio_pfn(folio), set->pfns);
}

/*
 * Called from folio_put(), so in any context: it gives up instead of waiting.
 * The folio then stays stable until the next reference is dropped.
 */
void folio_try_make_volatile(struct folio *folio, int refs)
{
	unsigned long flags;

	if (folio_mapcount_if_unused(folio, refs) < 0 || !folio_trylock(folio))
		return;
	if (!folio_can_be_reread(folio) || folio_is_deferred(&text_in_use, folio))
		goto unlock;
	if (folio_has_buffers(folio)) {
		defer_folio(&with_buffers, folio);
		goto unlock;
	}

	local_irq_save(flags);
	if (bit_spin_trylock(PG_hinting, &folio->flags)) {
		if (folio_is_idle(folio, refs)) {
			set_bit(PG_volatile, &folio->flags);
			arch_folio_set_volatile(folio);
		}
		bit_spin_unlock(PG_hinting, &folio->flags);
	}
	local_irq_restore(flags);
unlock:
	folio_unlock(folio);
}
EXPORT_SYMBOL(folio_try_make_volatile);

bool __folio_make_stable(struct folio *folio, enum discard_path path)
{
	unsigned long flags;
	bool intact = true;

	local_irq_save(flags);
	bit_spin_lock(PG_hinting, &folio->flags);
	if (folio_test_discarded(folio)) {
		intact = false;
	} else if (test_bit(PG_volatile, &folio->flags)) {
		intact = arch_folio_set_stable(folio);
		if (intact) {
			clear_bit(PG_volatile, &folio->flags);
		} else {
			/* PG_volatile stays, so that every later user ends up here. */
			set_bit(PG_discarded, &folio->flags);
			page_discard_count(path);
			if (folio_test_large(folio))
				page_discard_count(DISCARD_LARGE_FOLIO);
		}
	}
	bit_spin_unlock(PG_hinting, &folio->flags);
	local_irq_restore(flags);
	return intact;
}

void __page_discard_fork(struct folio *folio)
{
	while (test_bit_acquire(PG_hinting, &folio->flags))
		cpu_relax();
	/* The child inherits the PTE even so, and takes its own discard fault. */
	if (arch_page_is_discarded(&folio->page))
		page_discard_count(DISCARD_FORK);
}

/* Take a discarded folio out of all page tables and the page cache. */
void page_discard_drop_locked(struct folio *folio)
{
	/* Whoever dirtied it did not make it stable first, and has lost a store. */
	WARN_ON_ONCE(folio_test_dirty(folio));
	if (folio->mapping)
		truncate_inode_folio(folio->mapping, folio);
}

/* As above, for an unlocked folio. Sleeps, and consumes the caller's reference. */
void page_discard_drop(struct folio *folio)
{
	folio_lock(folio);
	page_discard_drop_locked(folio);
	folio_unlock(folio);
	folio_put(folio);
}

/*
 * Unmap a discarded folio, but leave it in the page cache. The page fault that
 * follows knows the file, and so can read the neighbours again as well.
 */
static void unmap_discarded_folio(struct folio *folio)
{
	folio_lock(folio);
	if (folio->mapping && folio_mapped(folio))
		unmap_mapping_folio(folio);
	folio_unlock(folio);
}

bool __page_discard_pte_fault(struct vm_fault *vmf)
{
	struct folio *folio = vm_normal_folio(vmf->vma, vmf->address, vmf->orig_pte);

	if (!folio || !folio_test_discarded(folio))
		return false;
	folio_get(folio);
	pte_unmap_unlock(vmf->pte, vmf->ptl);
	unmap_discarded_folio(folio);
	folio_put(folio);
	return true;
}

/**
 * page_discard_fault - Handle an access through a PTE to a discarded page.
 * @pfn: The page that the host named.
 * @path: Who touched it.
 *
 * Nothing pins the page, so by now it may have been freed and used for anything
 * else. That is harmless, because we ask the host again before we act. Either
 * way the caller retries the access.
 *
 * Context: Sleeps.
 */
void page_discard_fault(unsigned long pfn, enum discard_path path)
{
	struct page *page = pfn_to_page(pfn);
	struct folio *folio = page_folio(page);

	if (!folio_try_get(folio))
		return;
	if (page_folio(page) == folio) {
		if (folio_test_discarded(folio))
			page_discard_count(path);
		if (!folio_make_stable(folio, path))
			unmap_discarded_folio(folio);
	}
	folio_put(folio);
}

/* The folio at @index, with a reference, if the host has discarded any of it. */
static struct folio *get_discarded_folio(struct address_space *mapping, pgoff_t index)
{
	struct folio *folio = filemap_get_entry(mapping, index);

	if (!folio || xa_is_value(folio))
		return NULL;
	if (!folio_make_stable(folio, DISCARD_NEIGHBOUR))
		return folio;
	folio_put(folio);
	return NULL;
}

bool __page_discard_pending(struct address_space *mapping, pgoff_t index)
{
	struct folio *folio = get_discarded_folio(mapping, index);

	if (folio)
		folio_put(folio);
	return folio;
}

/* Drop the folio at @index if it is discarded, and widen [@start, @end) over it. */
static bool drop_into_range(struct address_space *mapping, pgoff_t index,
			    pgoff_t *start, pgoff_t *end)
{
	struct folio *folio = get_discarded_folio(mapping, index);

	if (!folio)
		return false;
	*start = min(*start, folio->index);
	*end = max(*end, folio_next_index(folio));
	page_discard_drop(folio);
	return true;
}

static void keep_text_stable(struct address_space *mapping, pgoff_t start, pgoff_t end)
{
	struct folio_batch fbatch;
	int i;

	folio_batch_init(&fbatch);
	while (filemap_get_folios(mapping, &start, end - 1, &fbatch)) {
		for (i = 0; i < folio_batch_count(&fbatch); i++) {
			defer_folio(&text_in_use, fbatch.folios[i]);
			/* Its I/O may have ended already. */
			folio_make_stable(fbatch.folios[i], DISCARD_NEIGHBOUR);
		}
		folio_batch_release(&fbatch);
	}
}

/**
 * page_discard_reread - Replace a run of discarded folios.
 * @file: The file.
 * @index: A page in the run.
 * @vma_flags: Those of the faulting vma, or 0 for a read.
 *
 * Hosts discard neighbours together, and readahead does not see a discarded
 * folio as a gap. Left to themselves, they would cost one I/O each.
 *
 * Context: Sleeps, but does not wait for the I/O.
 */
void page_discard_reread(struct file *file, pgoff_t index, vm_flags_t vma_flags)
{
	struct address_space *mapping = file->f_mapping;
	struct file_ra_state ra = { .ra_pages = file->f_ra.ra_pages };
	DEFINE_READAHEAD(ractl, file, &ra, mapping, index);
	pgoff_t behind = vma_flags ? REREAD_AROUND : 0;
	pgoff_t ahead = vma_flags & VM_EXEC ? REREAD_AROUND : REREAD_AHEAD;
	pgoff_t start = index, end = index;

	if ((file->f_mode & FMODE_RANDOM) || (vma_flags & VM_RAND_READ) || !ra.ra_pages)
		ahead = behind = 0;

	if (!drop_into_range(mapping, index, &start, &end))
		return;
	while (end - index < ahead && drop_into_range(mapping, end, &start, &end))
		;
	while (start && index - start < behind &&
	       drop_into_range(mapping, start - 1, &start, &end))
		;

	ractl._index = ra.start = start;
	ra.size = end - start;
	page_cache_ra_order(&ractl, &ra, REREAD_ORDER);
	if (vma_flags & VM_EXEC)
		keep_text_stable(mapping, start, end);
}

static const char * const discard_path_names[NR_DISCARD_PATHS] = {
	[DISCARD_READ]		= "read",
	[DISCARD_SPLICE]	= "splice",
	[DISCARD_SENDFILE]	= "sendfile",
	[DISCARD_WRITE]		= "write",
	[DISCARD_TRUNCATE]	= "truncate",
	[DISCARD_LOOKUP]	= "lookup",
	[DISCARD_PAGE_FAULT]	= "page_fault",
	[DISCARD_FAULT_AROUND]	= "fault_around",
	[DISCARD_COW]		= "copy_on_write",
	[DISCARD_FORK]		= "fork",
	[DISCARD_GUP]		= "get_user_pages",
	[DISCARD_GUP_FAST]	= "get_user_pages_fast",
	[DISCARD_DIRECT_IO]	= "direct_io",
	[DISCARD_MLOCK]		= "mlock",
	[DISCARD_MIGRATE]	= "migration",
	[DISCARD_SPLIT]		= "split",
	[DISCARD_NEIGHBOUR]	= "neighbour",
	[DISCARD_USER_ACCESS]	= "user_access",
	[DISCARD_KERNEL_ACCESS]	= "kernel_access",
	[DISCARD_ATOMIC_ACCESS]	= "atomic_access",
	[DISCARD_LARGE_FOLIO]	= "large_folio",
};

static int discards_met_show(struct seq_file *m, void *unused)
{
	int path, cpu;

	for (path = 0; path < NR_DISCARD_PATHS; path++) {
		unsigned long sum = 0;

		for_each_possible_cpu(cpu)
			sum += per_cpu(discards_met, cpu)[path];
		seq_printf(m, "%s %lu\n", discard_path_names[path], sum);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(discards_met);

static bool page_discard_wanted __initdata = true;

static int __init page_discard_setup(char *arg)
{
	return kstrtobool(arg, &page_discard_wanted);
}
early_param("page_discard", page_discard_setup);

static bool __init init_deferred_folios(struct deferred_folios *set)
{
	INIT_DELAYED_WORK(&set->work, revisit_folios);
	set->pfns = kvcalloc(BITS_TO_LONGS(nr_pfns), sizeof(long), GFP_KERNEL);
	return set->pfns;
}

static int __init page_discard_init(void)
{
	/* init_on_free would write to discarded pages. */
	if (!page_discard_wanted || !arch_has_page_discard() || want_init_on_free())
		return 0;
	nr_pfns = max_pfn;
	if (!init_deferred_folios(&with_buffers) || !init_deferred_folios(&text_in_use))
		return -ENOMEM;
	static_branch_enable(&page_discard_key);
	debugfs_create_file("page_discard", 0444, NULL, NULL, &discards_met_fops);
	pr_info("page_discard: clean page cache is volatile\n");
	return 0;
}
subsys_initcall(page_discard_init);
