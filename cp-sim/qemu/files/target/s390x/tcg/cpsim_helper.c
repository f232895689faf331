/*
 * What a CPU does differently under cpsim's CP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "cpu.h"
#include "s390x-internal.h"
#include "tcg_s390x.h"
#include "cpsim_helper.h"
#include "exec/cputlb.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "exec/memory.h"
#include "exec/page-protection.h"
#include "tcg/tcg.h"

static bool settle_queued[S390_MAX_CPUS];

static CpsimCpu cpsim_cpu(CPUS390XState *env)
{
    return (CpsimCpu) {
        .gprs = env->regs,
        .psw_mask = env->psw.mask,
        .prefix = env->psa,
        .index = env_cpu(env)->cpu_index,
    };
}

static void queue_settle(CPUState *cs);

/*
 * Between instructions and with an empty TLB a CPU holds no pointer into guest
 * storage, so this is where it waits for frames: it cannot block a steal.
 */
static void do_settle(CPUState *cs, run_on_cpu_data data)
{
    qatomic_set_mb(&settle_queued[cs->cpu_index], false);
    tlb_flush(cs);
    if (cpsim->cpu_settled(cs->cpu_index) && !cs->stop && !cs->stopped) {
        bql_unlock();
        cpsim->wait_for_frames();
        bql_lock();
        queue_settle(cs);
    }
}

static void queue_settle(CPUState *cs)
{
    if (qatomic_xchg(&settle_queued[cs->cpu_index], true)) {
        /* A kick without the BQL can miss a CPU that is going to sleep. */
        qemu_cpu_kick(cs);
    } else {
        async_run_on_cpu(cs, do_settle, RUN_ON_CPU_NULL);
    }
}

void cpsim_settle_cpus(void)
{
    CPUState *cs;

    CPU_FOREACH(cs) {
        queue_settle(cs);
    }
}

void cpsim_forget_code(uint64_t address, uint64_t length)
{
    ram_addr_t start = memory_region_get_ram_addr(cpsim_storage) + address;

    tb_invalidate_phys_range(start, start + length - 1);
}

static bool can_take_page_notice(CPUS390XState *env)
{
    const uint64_t mask = PSW_MASK_PSTATE | PSW_MASK_EXT | PSW_MASK_IO;

    /*
     * The translator holds the lock of an instruction's first page while it
     * fetches from the second.  A notice needs the BQL, whose holder may be
     * waiting for that lock in order to store into the page.
     */
    if (tcg_ctx->gen_tb) {
        return false;
    }
    return (env->psw.mask & mask) == mask && !env->ex_value &&
           (env->cregs[0] & CR0_SERVICE_SC);
}

static bool defer_fault(CPUS390XState *env, hwaddr addr)
{
    CpsimCpu cpu = cpsim_cpu(env);

    BQL_LOCK_GUARD();
    return cpsim->defer_fault(&cpu, addr);
}

int s390_cpsim_access(CPUS390XState *env, hwaddr addr, bool is_write,
                      int *prot, uint64_t *tec, bool may_defer, uintptr_t ra)
{
    int ret = cpsim->cpu_access(addr, is_write,
                                may_defer && can_take_page_notice(env));

    if (ret == CPSIM_ON_DASD) {
        if (defer_fault(env, addr)) {
            /* The instruction starts again, and is reported then. */
            env->per_perc_atmid = 0;
            env_cpu(env)->exception_index = EXCP_EXT;
            cpu_loop_exit_restore(env_cpu(env), ra);
        }
        ret = cpsim->cpu_access(addr, is_write, false);
    }
    if (ret < 0) {
        *tec = env->tlb_fill_tec = addr & TARGET_PAGE_MASK;
        return -ret;
    }
    if (ret == CPSIM_READ_ONLY) {
        *prot &= ~PAGE_WRITE;
    } else if (ret == CPSIM_SHARED) {
        *prot = (*prot & ~PAGE_WRITE) | PAGE_CPSIM_SHARED;
    }
    return 0;
}

uint64_t HELPER(essa)(CPUS390XState *env, uint64_t addr, uint32_t orc)
{
    int ret = -PGM_OPERATION;

    if (cpsim) {
        ret = cpsim->essa(wrap_address(env, addr), orc,
                          env->psw.mask & PSW_MASK_PSTATE);
    }
    if (ret < 0) {
        tcg_s390_program_interrupt(env, -ret, GETPC());
    }
    return ret;
}

static void do_finish_alone(CPUState *cs, run_on_cpu_data data)
{
    cpsim->finish_alone(cs->cpu_index);
    cpsim_settle_cpus();
}

static void end_instruction(CPUS390XState *env, int result, uintptr_t ra)
{
    if (result < 0) {
        tcg_s390_program_interrupt(env, -result, ra);
    } else if (result == CPSIM_FINISH_ALONE) {
        async_safe_run_on_cpu(env_cpu(env), do_finish_alone, RUN_ON_CPU_NULL);
    } else if (result != CPSIM_KEEP_CC) {
        env->cc_op = result;
    }
}

bool s390_cpsim_diag(CPUS390XState *env, uint32_t r1, uint32_t r3,
                     uint32_t num, uintptr_t ra)
{
    CpsimCpu cpu = cpsim_cpu(env);
    int result;

    bql_lock();
    result = cpsim->diagnose(&cpu, num, r1, r3);
    bql_unlock();
    if (result == CPSIM_UNKNOWN) {
        return false;
    }
    end_instruction(env, result, ra);
    return true;
}

void HELPER(iucv)(CPUS390XState *env)
{
    CpsimCpu cpu = cpsim_cpu(env);
    int result = -PGM_OPERATION;

    if (cpsim && !(env->psw.mask & PSW_MASK_PSTATE)) {
        bql_lock();
        result = cpsim->iucv(&cpu);
        bql_unlock();
    }
    end_instruction(env, result, GETPC());
}

void cpsim_set_pending(uint32_t cpu, uint64_t cr0_subclasses)
{
    CPUState *cs = qemu_get_cpu(cpu);
    CPUS390XState *env = cpu_env(cs);

    env->pending_int &= ~(INTERRUPT_IUCV | INTERRUPT_PAGE_NOTICE);
    if (cr0_subclasses & CR0_IUCV_SC) {
        env->pending_int |= INTERRUPT_IUCV;
    }
    if (cr0_subclasses & CR0_SERVICE_SC) {
        env->pending_int |= INTERRUPT_PAGE_NOTICE;
    }
    if (cr0_subclasses) {
        cpu_interrupt(cs, CPU_INTERRUPT_HARD);
    }
}

bool s390_cpsim_has_ext_int(CPUS390XState *env)
{
    return ((env->pending_int & INTERRUPT_IUCV) &&
            (env->cregs[0] & CR0_IUCV_SC)) ||
           ((env->pending_int & INTERRUPT_PAGE_NOTICE) &&
            (env->cregs[0] & CR0_SERVICE_SC));
}

void s390_cpsim_ext_int(CPUS390XState *env, LowCore *lowcore)
{
    CpsimCpu cpu = cpsim_cpu(env);
    CpsimInterruption interruption;

    cpsim->take_interruption(&cpu, env->cregs[0], &interruption);
    lowcore->ext_int_code = cpu_to_be16(interruption.code);
    lowcore->cpu_addr = cpu_to_be16(interruption.subcode);
    lowcore->ext_params2 = cpu_to_be64(interruption.parameter);
}
