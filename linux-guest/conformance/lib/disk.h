/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's one device, a minidisk, as a source of device stores. */
#ifndef DISK_H
#define DISK_H

#include "machine.h"

/* The runner fills the disk with this. */
#define DISK_WORD	0x5a5a5a5a5a5a5a5aUL
/* The first byte that SENSE ID stores. */
#define SENSE_ID_MARK	0xff

/* A channel program that stores at the address. True if it ended normally. */
bool sense_id(u64 address);

/* Virtio transfers of the disk's first page. True if they ended normally. */
bool read_disk(u64 page);
bool write_disk(u64 page);

#endif
