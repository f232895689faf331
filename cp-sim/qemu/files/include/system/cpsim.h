/*
 * Running as a guest of cpsim's control program (CP)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef SYSTEM_CPSIM_H
#define SYSTEM_CPSIM_H

#include "exec/hwaddr.h"
#include "system/cpsim-abi.h"

/* Both are NULL unless there is a cpsim object. */
extern const CpsimAssist *cpsim;
extern MemoryRegion *cpsim_storage;

/*
 * Make a range of guest storage resident.  If its first page may not be
 * accessed return false; either way shorten *@length to the part that the
 * answer holds for.  The pages stay resident until the caller's CPU ends its
 * instruction or, for other threads, until the BQL is released.
 *
 * With @by_cp the caller only maps the range and hands it to CP, so pages that
 * are paged out stay so.
 */
bool cpsim_access(hwaddr offset, hwaddr *length, bool is_write, bool by_cp);

/* hw/s390x/cpsim-saved-system.c */
void cpsim_saved_system_init(void);
void cpsim_request_save(void);
int32_t cpsim_save_devices(int32_t fd);
int32_t cpsim_load_devices(int32_t fd);

/* system/cpsim-minidisk.c */
void cpsim_disk_done(uint64_t tag, int32_t error);
struct VirtQueueElement;
void cpsim_prepare_request(VirtIODevice *vdev, BlockDriverState *bs,
                           const struct VirtQueueElement *elem);

/* system/cpsim-vswitch.c */
void cpsim_vswitch_create(void);
void cpsim_net_receive(const void *frame, size_t length);

/* target/s390x/tcg/cpsim_helper.c */
void cpsim_settle_cpus(void);
void cpsim_forget_code(uint64_t address, uint64_t length);
void cpsim_set_pending(uint32_t cpu, uint64_t cr0_subclasses);

#endif
