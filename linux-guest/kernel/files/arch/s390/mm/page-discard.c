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

struct mvcos {
	u8 opcode;
	u8 r3 : 4;
	u8 extension : 4;
	struct {
		u16 base : 4;
		u16 displacement : 12;
	} operands[2];
};

#define MVCOS_OPCODE	0xc8

static bool operand_reaches(struct pt_regs *regs, const struct mvcos *insn,
			    int operand, unsigned long pfn)
{
	unsigned int base = insn->operands[operand].base;
	unsigned long start = insn->operands[operand].displacement;
	unsigned long page = (unsigned long)pfn_to_virt(pfn);

	if (base)
		start += regs->gprs[base];
	return start < page + PAGE_SIZE && page < start + min(regs->gprs[insn->r3], PAGE_SIZE);
}

/*
 * The exception does not say which address led to the page. The kernel reaches
 * user memory in the secondary-space mode, or with one operand of MVCOS.
 */
static bool is_user_access(struct pt_regs *regs, unsigned long pfn)
{
	const struct mvcos *insn = (const void *)instruction_pointer(regs);
	union oac spec = { .val = regs->gprs[0] };

	if (psw_bits(regs->psw).as == PSW_BITS_AS_SECONDARY)
		return true;
	if (insn->opcode != MVCOS_OPCODE || insn->extension)
		return false;
	return (spec.oac1.a || !operand_reaches(regs, insn, 0, pfn)) &&
	       (spec.oac2.a || !operand_reaches(regs, insn, 1, pfn));
}

/*
 * The instruction was nullified, so returning retries it. The translation-
 * exception field holds the page's absolute address.
 */
void do_discard_exception(struct pt_regs *regs)
{
	unsigned long pfn = PHYS_PFN(regs->int_parm_long);

	/* Nothing ran, so there is no single step to report. */
	clear_thread_flag(TIF_PER_TRAP);

	if (!pfn_valid(pfn)) {
		do_report_trap(regs, SIGBUS, BUS_ADRERR, "block-volatility exception");
	} else if (user_mode(regs)) {
		page_discard_fault(pfn, DISCARD_USER_ACCESS);
	} else if (!s390_search_extables(instruction_pointer(regs))) {
		/* Somebody forgot folio_make_stable(). */
		die(regs, "block-volatility exception");
	} else if (faulthandler_disabled() || irqs_disabled()) {
		/* As for a missing PTE: the caller repeats the access where it may sleep. */
		page_discard_count(DISCARD_ATOMIC_ACCESS);
		fixup_exception(regs);
	} else if (is_user_access(regs, pfn)) {
		page_discard_fault(pfn, DISCARD_KERNEL_ACCESS);
	} else {
		/* The same slip. No unmapping helps, so a retry would never end. */
		die(regs, "block-volatility exception");
	}
}
