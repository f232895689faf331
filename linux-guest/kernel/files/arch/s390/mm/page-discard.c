// SPDX-License-Identifier: GPL-2.0-only
/*
 * The block-volatility exception: an access to a page that the host discarded.
 */

#include <linux/kdebug.h>
#include <linux/page_discard.h>
#include <linux/uaccess.h>
#include <asm/extable.h>
#include <asm/ptrace.h>

#include "../kernel/entry.h"

/*
 * The instruction was nullified, so returning retries it. The translation-
 * exception field holds the page's absolute address.
 */
void do_discard_exception(struct pt_regs *regs)
{
	unsigned long pfn = PHYS_PFN(regs->int_parm_long);

	if (!pfn_valid(pfn)) {
		do_report_trap(regs, SIGBUS, BUS_ADRERR, "block-volatility exception");
	} else if (user_mode(regs)) {
		page_discard_fault(pfn, DISCARD_USER_ACCESS);
	} else if (!s390_search_extables(instruction_pointer(regs))) {
		/* Not a user access, so somebody forgot folio_make_stable(). */
		die(regs, "block-volatility exception");
	} else if (faulthandler_disabled() || irqs_disabled()) {
		/* As for a missing PTE: the caller repeats the access where it may sleep. */
		page_discard_count(DISCARD_ATOMIC_ACCESS);
		fixup_exception(regs);
	} else {
		page_discard_fault(pfn, DISCARD_KERNEL_ACCESS);
	}
}
