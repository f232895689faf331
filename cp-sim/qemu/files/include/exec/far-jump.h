/*
 * Chaining of direct jumps to other pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef EXEC_FAR_JUMP_H
#define EXEC_FAR_JUMP_H

#include "exec/translation-block.h"
#include "tcg/tcg.h"

/**
 * gen_far_jump() - end the TB with a jump that goto_tb alone may not make
 * @pc: the global that holds the guest's PC
 * @dest: its new value
 * @mmu_idx: the MMU index for instruction fetches
 * @exit: as for tcg_gen_goto_tb()
 *
 * The next TB must have the flags of this one, and a cs_base of zero.
 * Returns false, having emitted nothing, if the jump cannot be chained.
 */
bool gen_far_jump(TCGv_i64 pc, vaddr dest, int mmu_idx, unsigned exit);

/* Whether @from, which has just left by a goto_tb, may be chained to @to. */
bool far_jump_may_chain(CPUState *cpu, TranslationBlock *from,
                        TranslationBlock *to);

/* Only while all TBs are being flushed. */
void far_jump_reset(void);

#endif
