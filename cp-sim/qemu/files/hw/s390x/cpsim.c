/*
 * The cpsim object: load the assist library, and attach the machine to CP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <dlfcn.h>
#include "cpu.h"
#include "chardev/char.h"
#include "exec/address-spaces.h"
#include "hw/boards.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "qom/object_interfaces.h"
#include "system/cpsim.h"
#include "system/cpsim-balloon.h"
#include "system/cpsim-sharing.h"
#include "system/runstate.h"
#include "system/system.h"
#include "system/tcg.h"

#define TYPE_CPSIM "cpsim"
OBJECT_DECLARE_SIMPLE_TYPE(CpsimState, CPSIM)

struct CpsimState {
    Object parent;

    char *library;
    Notifier machine_done;
};

static bool cpsim_read(uint64_t address, void *data, size_t length)
{
    return address_space_read(&address_space_memory, address,
                              MEMTXATTRS_UNSPECIFIED, data, length) == MEMTX_OK;
}

static bool cpsim_write(uint64_t address, const void *data, size_t length)
{
    return address_space_write(&address_space_memory, address,
                               MEMTXATTRS_UNSPECIFIED, data,
                               length) == MEMTX_OK;
}

static bool cpsim_access_logical(uint64_t address, void *data, size_t length,
                                 bool store)
{
    return !s390_cpu_virt_mem_rw(S390_CPU(current_cpu), address, 0, data,
                                 length, store);
}

static void cpsim_ipl(void)
{
    qemu_system_reset_request(SHUTDOWN_CAUSE_HOST_QMP_SYSTEM_RESET);
}

static void cpsim_poll(void *opaque)
{
    cpsim->poll();
}

static void cpsim_machine_done(Notifier *notifier, void *data)
{
    cpsim_storage = current_machine->ram;
    cpsim_sharing_create();
    cpsim_saved_system_init();
}

static void cpsim_complete(UserCreatable *uc, Error **errp)
{
    CpsimState *s = CPSIM(uc);
    const CpsimServices services = {
        .version = CPSIM_ABI_VERSION,
        .cpus = current_machine->smp.cpus,
        .storage_size = current_machine->ram_size,
        .settle_cpus = cpsim_settle_cpus,
        .forget_code = cpsim_forget_code,
        .read = cpsim_read,
        .write = cpsim_write,
        .set_pending = cpsim_set_pending,
        .disk_done = cpsim_disk_done,
        .net_receive = cpsim_net_receive,
        .ipl = cpsim_ipl,
        .signal_shutdown = qemu_system_powerdown_request,
        .access_logical = cpsim_access_logical,
        .request_save = cpsim_request_save,
        .save_devices = cpsim_save_devices,
        .load_devices = cpsim_load_devices,
        .set_balloon = cpsim_balloon_set_target,
        .forget_frame = cpsim_forget_frame,
    };
    CpsimAttach *attach;
    void *library;

    if (cpsim || phase_check(PHASE_MACHINE_INITIALIZED) || !tcg_enabled()) {
        error_setg(errp, "cpsim needs TCG, and one object made at start-up");
        return;
    }
    library = dlopen(s->library, RTLD_NOW);
    attach = library ? dlsym(library, "cpsim_attach") : NULL;
    if (!attach) {
        error_setg(errp, "cannot load the assist library: %s", dlerror());
        return;
    }
    cpsim = attach(&services);
    if (!cpsim) {
        error_setg(errp, "cannot attach to CP");
        return;
    }

    g_free(current_machine->kernel_cmdline);
    current_machine->kernel_cmdline = g_strdup(cpsim->kernel_parameters());
    cpsim_vswitch_create();
    /* Draining a minidisk polls only this context. */
    aio_set_fd_handler(qemu_get_aio_context(), cpsim->event_fd(), cpsim_poll,
                       NULL, NULL, NULL, NULL);
    s->machine_done.notify = cpsim_machine_done;
    qemu_add_machine_init_done_notifier(&s->machine_done);
}

static bool cpsim_can_be_deleted(UserCreatable *uc)
{
    return false;
}

static void cpsim_set_library(Object *obj, const char *value, Error **errp)
{
    CpsimState *s = CPSIM(obj);

    g_free(s->library);
    s->library = g_strdup(value);
}

static void cpsim_class_init(ObjectClass *oc, void *data)
{
    UserCreatableClass *ucc = USER_CREATABLE_CLASS(oc);

    ucc->complete = cpsim_complete;
    ucc->can_be_deleted = cpsim_can_be_deleted;
    object_class_property_add_str(oc, "library", NULL, cpsim_set_library);
}

static int cpsim_log_write(Chardev *chr, const uint8_t *buf, int len)
{
    if (cpsim) {
        cpsim->console_output(buf, len);
    }
    return len;
}

static void cpsim_log_class_init(ObjectClass *oc, void *data)
{
    CHARDEV_CLASS(oc)->chr_write = cpsim_log_write;
}

static const TypeInfo cpsim_types[] = {
    {
        .name = TYPE_CPSIM,
        .parent = TYPE_OBJECT,
        .instance_size = sizeof(CpsimState),
        .class_init = cpsim_class_init,
        .interfaces = (InterfaceInfo[]) {
            { TYPE_USER_CREATABLE },
            { }
        },
    }, {
        .name = "chardev-cpsim-log",
        .parent = TYPE_CHARDEV,
        .class_init = cpsim_log_class_init,
    },
};

DEFINE_TYPES(cpsim_types)
