/*
 * The CPUs' and devices' share of a cpsim saved system
 *
 * They are written in the migration format.  Storage is left to the assist
 * library, since only it knows which pages have contents.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "io/channel-file.h"
#include "migration/global_state.h"
#include "migration/qemu-file.h"
#include "migration/savevm.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "system/cpsim.h"
#include "system/runstate.h"

static int tcg_cpu_post_load(void *opaque, int version_id)
{
    CPUS390XState *env = opaque;

    cpu_s390x_load_fpc(env, env->fpc);
    return 0;
}

/* What vmstate_s390_cpu leaves out, because KVM keeps it elsewhere. */
static const VMStateDescription vmstate_tcg_cpu = {
    .name = "cpsim/cpu",
    .post_load = tcg_cpu_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(cc_op, CPUS390XState),
        VMSTATE_UINT64(cc_src, CPUS390XState),
        VMSTATE_UINT64(cc_dst, CPUS390XState),
        VMSTATE_UINT64(cc_vr, CPUS390XState),
        VMSTATE_UINT64(ex_target, CPUS390XState),
        VMSTATE_UINT32(int_pgm_code, CPUS390XState),
        VMSTATE_UINT32(int_pgm_ilen, CPUS390XState),
        VMSTATE_UINT32(int_svc_code, CPUS390XState),
        VMSTATE_UINT32(int_svc_ilen, CPUS390XState),
        VMSTATE_INT32(tlb_fill_exc, CPUS390XState),
        VMSTATE_UINT64(tlb_fill_tec, CPUS390XState),
        VMSTATE_INT32(pending_int, CPUS390XState),
        VMSTATE_UINT16(external_call_addr, CPUS390XState),
        VMSTATE_BUFFER_UNSAFE(emergency_signals, CPUS390XState, 0,
                              sizeof_field(CPUS390XState, emergency_signals)),
        VMSTATE_TIMER_PTR(cpu_timer, CPUS390XState),
        VMSTATE_END_OF_LIST()
    }
};

static QEMUFile *open_stream(int fd, QEMUFile *(*wrap)(QIOChannel *ioc))
{
    g_autoptr(QIOChannelFile) ioc = qio_channel_file_new_dupfd(fd,
                                                               &error_fatal);

    return wrap(QIO_CHANNEL(ioc));
}

int32_t cpsim_save_devices(int32_t fd)
{
    QEMUFile *f = open_stream(fd, qemu_file_new_output);
    int saved, closed;

    global_state_store_running();
    saved = qemu_save_device_state(f);
    closed = qemu_fclose(f);
    return -(saved ?: closed);
}

int32_t cpsim_load_devices(int32_t fd)
{
    QEMUFile *f = open_stream(fd, qemu_file_new_input);
    int ret = -EINVAL;

    if (qemu_get_be32(f) == QEMU_VM_FILE_MAGIC &&
        qemu_get_be32(f) == QEMU_VM_FILE_VERSION) {
        ret = qemu_load_device_state(f);
    }
    qemu_fclose(f);
    return -ret;
}

static void save_bh(void *opaque)
{
    vm_stop(RUN_STATE_SAVE_VM);
    cpsim->save();
    vm_start();
}

void cpsim_request_save(void)
{
    /* Not in the context that draining a minidisk polls. */
    aio_bh_schedule_oneshot(iohandler_get_aio_context(), save_bh, NULL);
}

static void restore_bh(void *opaque)
{
    if (!cpsim->restore()) {
        exit(EXIT_FAILURE);
    }
    vm_start();
}

void cpsim_saved_system_init(void)
{
    CPUState *cs;

    CPU_FOREACH(cs) {
        vmstate_register(NULL, cs->cpu_index, &vmstate_tcg_cpu, cpu_env(cs));
    }
    if (cpsim->will_restore()) {
        /* The first reset then loads no kernel, and starts no CPU. */
        runstate_set(RUN_STATE_INMIGRATE);
        aio_bh_schedule_oneshot(iohandler_get_aio_context(), restore_bh, NULL);
    }
}
