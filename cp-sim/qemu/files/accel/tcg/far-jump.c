/*
 * Chaining of direct jumps to other pages
 *
 * A plain goto_tb stays within its page, because another page's mapping can
 * change.  Here each target page gets a slot, which stands for one mapping
 * until all TBs are flushed, and jumps are chained only to code of that
 * mapping.  Each CPU notes the jump cache generation in which it last saw the
 * mapping, and a jump takes the chain only while that generation lasts.  So
 * the chain is used exactly where a jump cache entry would have been valid.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/far-jump.h"
#include "exec/helper-proto-common.h"
#include "exec/helper-gen-common.h"
#include "exec/plugin-gen.h"
#include "tcg/tcg-op-common.h"
#include "tb-hash.h"
#include "tb-jmp-cache.h"

/* Each is the last address in a page, or zero until the first user sets it. */
typedef struct FarPage {
    uintptr_t virt;
    uintptr_t phys;
} FarPage;

static FarPage far_pages[FAR_JUMP_SPACES][FAR_JUMP_PAGES];

static unsigned page_slot(vaddr pc)
{
    return (pc >> TARGET_PAGE_BITS) % FAR_JUMP_PAGES;
}

static uintptr_t page_end(uint64_t addr)
{
    return addr | ~TARGET_PAGE_MASK;
}

static bool claim(uintptr_t *field, uint64_t addr)
{
    if (!qatomic_read(field)) {
        qatomic_cmpxchg(field, 0, page_end(addr));
    }
    return qatomic_read(field) == page_end(addr);
}

const void *HELPER(far_jump)(CPUArchState *env, uint64_t pc,
                             uint32_t flags, uint32_t mmu_idx)
{
    const void *code = helper_lookup_branch_target(env, pc, flags, mmu_idx);
    CPUJumpCache *jc = env_cpu(env)->tb_jmp_cache;
    CPUJumpCacheEntry *entry = &jc->array[tb_jmp_cache_hash_func(pc)];
    TranslationBlock *tb = qatomic_read(&entry->tb);
    unsigned slot = page_slot(pc);

    if (tb && qatomic_read(&entry->code) == code &&
        claim(&far_pages[mmu_idx][slot].phys, tb_page_addr0(tb))) {
        jc->far_seen[mmu_idx][slot] = jc->generation[mmu_idx];
    }
    return code;
}

bool gen_far_jump(TCGv_i64 pc, vaddr dest, int mmu_idx, unsigned exit)
{
    TranslationBlock *tb = tcg_ctx->gen_tb;
    unsigned slot = page_slot(dest);
    TCGv_i32 seen, generation;
    TCGv_ptr jc, code;
    TCGLabel *look_up;

    if (!tcg_use_softmmu || mmu_idx >= FAR_JUMP_SPACES ||
        (tb_cflags(tb) & (CF_NO_GOTO_TB | CF_NO_GOTO_PTR | CF_PCREL)) ||
        !claim(&far_pages[mmu_idx][slot].virt, dest)) {
        return false;
    }

    jc = tcg_temp_new_ptr();
    seen = tcg_temp_new_i32();
    generation = tcg_temp_new_i32();
    look_up = gen_new_label();
    tcg_gen_ld_ptr(jc, tcg_env, offsetof(ArchCPU, parent_obj.tb_jmp_cache) -
                                offsetof(ArchCPU, env));
    tcg_gen_ld_i32(seen, jc, offsetof(CPUJumpCache, far_seen[mmu_idx][slot]));
    tcg_gen_ld_i32(generation, jc, offsetof(CPUJumpCache, generation[mmu_idx]));
    tcg_gen_brcond_i32(TCG_COND_NE, seen, generation, look_up);
    tcg_gen_goto_tb(exit);
    tcg_gen_movi_i64(pc, dest);
    tcg_gen_exit_tb(tb, exit);

    gen_set_label(look_up);
    code = tcg_temp_new_ptr();
    tcg_gen_movi_i64(pc, dest);
    plugin_gen_disable_mem_helpers();
    gen_helper_far_jump(code, tcg_env, pc, tcg_constant_i32(tb->flags),
                        tcg_constant_i32(mmu_idx));
    tcg_gen_goto_ptr(code);
    return true;
}

bool far_jump_may_chain(CPUState *cpu, TranslationBlock *from,
                        TranslationBlock *to)
{
    int mmu_idx = cpu_mmu_index(cpu, true);

    if ((tb_cflags(from) & CF_PCREL) ||
        page_end(from->pc) == page_end(to->pc)) {
        return true;
    }
    return mmu_idx < FAR_JUMP_SPACES &&
           qatomic_read(&far_pages[mmu_idx][page_slot(to->pc)].phys) ==
           page_end(tb_page_addr0(to));
}

void far_jump_reset(void)
{
    memset(far_pages, 0, sizeof(far_pages));
}
