/*
 * Merged pages under cpsim, as devices and table walks see them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "exec/memory.h"
#include "exec/target_page.h"
#include "system/cpsim.h"
#include "system/cpsim-sharing.h"

MemoryRegion *cpsim_shared;
uintptr_t cpsim_shared_base, cpsim_shared_size;

void cpsim_sharing_create(void)
{
    uint64_t size;

    cpsim_shared_base = (uintptr_t)cpsim->shared_frames(&size);
    cpsim_shared_size = size;
    cpsim_shared = g_new(MemoryRegion, 1);
    memory_region_init_ram_ptr(cpsim_shared, NULL, "cpsim.shared", size,
                               (void *)cpsim_shared_base);
    memory_region_set_readonly(cpsim_shared, true);
}

MemoryRegion *cpsim_translate_read(hwaddr *offset, hwaddr *length, bool by_cp)
{
    int64_t shared = -1;
    hwaddr granted;

    if (!*length) {
        return cpsim_storage;
    }
    granted = cpsim->device_read(*offset, *length, &shared, by_cp);
    if (!granted) {
        hwaddr page_size = qemu_target_page_size();

        *length = MIN(*length, page_size - *offset % page_size);
        return NULL;
    }
    *length = granted;
    if (shared < 0) {
        return cpsim_storage;
    }
    *offset = shared;
    return cpsim_shared;
}

void *cpsim_code_source(void *host, uint64_t page)
{
    hwaddr absolute;

    if (likely(!cpsim_is_shared(host))) {
        return host;
    }
    absolute = page - memory_region_get_ram_addr(cpsim_storage);
    if (cpsim->shared_frame(absolute) >= 0) {
        return host;
    }
    return memory_region_get_ram_ptr(cpsim_storage) + absolute;
}
