/*
 * The network back end "vswitch", which ends in cpsim's assist library
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/net.h"
#include "qemu/iov.h"
#include "standard-headers/linux/virtio_net.h"
#include "system/cpsim.h"

/*
 * Frames never leave the process, so neither side computes checksums.  Taking
 * virtio's header is what lets the guest negotiate that.
 */
static NetClientState *vswitch;

static ssize_t vswitch_receive_iov(NetClientState *nc, const struct iovec *iov,
                                   int count)
{
    static uint8_t frame[NET_BUFSIZE];
    size_t length = iov_to_buf(iov, count, nc->vnet_hdr_len,
                               frame, sizeof(frame));

    cpsim->net_transmit(frame, length);
    return iov_size(iov, count);
}

void cpsim_net_receive(const void *frame, size_t length)
{
    struct virtio_net_hdr_v1_hash header = {
        .hdr.flags = VIRTIO_NET_HDR_F_DATA_VALID,
    };
    struct iovec iov[] = {
        { &header, vswitch->vnet_hdr_len },
        { (void *)frame, length },
    };

    qemu_sendv_packet(vswitch, iov, ARRAY_SIZE(iov));
}

static bool vswitch_has_vnet_hdr(NetClientState *nc)
{
    return true;
}

static bool vswitch_has_vnet_hdr_len(NetClientState *nc, int length)
{
    return true;
}

static void vswitch_set_vnet_hdr_len(NetClientState *nc, int length)
{
    /* The caller keeps it in nc->vnet_hdr_len, but only if this exists. */
}

static NetClientInfo vswitch_info = {
    .type = NET_CLIENT_DRIVER_SOCKET,
    .size = sizeof(NetClientState),
    .receive_iov = vswitch_receive_iov,
    .has_vnet_hdr = vswitch_has_vnet_hdr,
    .has_vnet_hdr_len = vswitch_has_vnet_hdr_len,
    .set_vnet_hdr_len = vswitch_set_vnet_hdr_len,
};

void cpsim_vswitch_create(void)
{
    vswitch = qemu_new_net_client(&vswitch_info, NULL, "cpsim", "vswitch");
    vswitch->vnet_hdr_len = sizeof(struct virtio_net_hdr);
}
