/*
 * The virtio balloon under cpsim
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef SYSTEM_CPSIM_BALLOON_H
#define SYSTEM_CPSIM_BALLOON_H

#include "hw/virtio/virtio-balloon.h"
#include "system/cpsim.h"

/* Serve the inflate, deflate or reporting queue. */
void cpsim_balloon_kick(VirtIOBalloon *s, VirtQueue *vq);

/* The driver is ready, or the machine runs again, perhaps from saved state. */
void cpsim_balloon_start(VirtIOBalloon *s);

void cpsim_balloon_stats(VirtIOBalloon *s, VirtQueueElement *elem);
void cpsim_balloon_set_target(uint32_t pages);

#endif
