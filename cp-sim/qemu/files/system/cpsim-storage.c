/*
 * Guest storage as devices and table walks see it under cpsim
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "exec/target_page.h"
#include "system/cpsim.h"

const CpsimAssist *cpsim;
MemoryRegion *cpsim_storage;

bool cpsim_access(hwaddr offset, hwaddr *length, bool is_write, bool by_cp)
{
    hwaddr granted;

    if (!*length) {
        return true;
    }
    granted = cpsim->device_access(offset, *length, is_write, by_cp);
    if (!granted) {
        hwaddr page_size = qemu_target_page_size();

        *length = MIN(*length, page_size - offset % page_size);
        return false;
    }
    *length = granted;
    return true;
}
