/*
 * A block driver that hands each request to cpsim's CP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "block/block_int.h"
#include "exec/memory.h"
#include "hw/virtio/virtio.h"
#include "qapi/error.h"
#include "qemu/iov.h"
#include "qemu/module.h"
#include "qemu/option.h"
#include "standard-headers/linux/virtio_blk.h"
#include "system/cpsim.h"
#include "system/cpsim-sharing.h"

typedef struct BDRVMinidiskState {
    uint32_t vdev;
    int64_t size;
} BDRVMinidiskState;

typedef struct MinidiskRequest {
    Coroutine *co;
    int ret;
} MinidiskRequest;

static QemuOptsList minidisk_opts = {
    .name = "minidisk",
    .head = QTAILQ_HEAD_INITIALIZER(minidisk_opts.head),
    .desc = {
        {
            .name = "vdev",
            .type = QEMU_OPT_NUMBER,
            .help = "device number under which CP knows the minidisk",
        },
        {
            .name = BLOCK_OPT_SIZE,
            .type = QEMU_OPT_SIZE,
            .help = "size of the minidisk",
        },
        { /* end of list */ }
    },
};

static int minidisk_open(BlockDriverState *bs, QDict *options, int flags,
                         Error **errp)
{
    BDRVMinidiskState *s = bs->opaque;
    QemuOpts *opts = qemu_opts_create(&minidisk_opts, NULL, 0, &error_abort);
    bool ok = qemu_opts_absorb_qdict(opts, options, errp);

    s->vdev = qemu_opt_get_number(opts, "vdev", 0);
    s->size = qemu_opt_get_size(opts, BLOCK_OPT_SIZE, 0);
    qemu_opts_del(opts);
    return ok ? 0 : -EINVAL;
}

static void minidisk_refresh_limits(BlockDriverState *bs, Error **errp)
{
    /* CP can only reach guest storage, so nothing may be bounced. */
    bs->bl.request_alignment = BDRV_SECTOR_SIZE;
    bs->bl.min_mem_alignment = 1;
    bs->bl.max_iov = IOV_MAX;
}

static int64_t coroutine_fn minidisk_co_getlength(BlockDriverState *bs)
{
    BDRVMinidiskState *s = bs->opaque;

    return s->size;
}

void cpsim_disk_done(uint64_t tag, int32_t error)
{
    MinidiskRequest *request = (MinidiskRequest *)(uintptr_t)tag;

    request->ret = -error;
    aio_co_wake(request->co);
}

static int coroutine_fn minidisk_co_request(BlockDriverState *bs,
                                            uint32_t operation, int64_t offset,
                                            QEMUIOVector *qiov)
{
    BDRVMinidiskState *s = bs->opaque;
    MinidiskRequest request = { .co = qemu_coroutine_self() };
    int count = qiov ? qiov->niov : 0;
    g_autofree CpsimExtent *extents = g_new(CpsimExtent, count);

    if (!cpsim) {
        return -ENOMEDIUM;
    }
    for (int i = 0; i < count; i++) {
        ram_addr_t address;
        MemoryRegion *mr = memory_region_from_host(qiov->iov[i].iov_base,
                                                   &address);

        if (mr == cpsim_shared) {
            address |= CPSIM_EXTENT_SHARED;
        } else if (mr != cpsim_storage) {
            return -EFAULT;
        }
        extents[i] = (CpsimExtent) { address, qiov->iov[i].iov_len };
    }

    cpsim->disk_start((uintptr_t)&request, s->vdev, operation, offset,
                      extents, count);
    qemu_coroutine_yield();
    return request.ret;
}

static int coroutine_fn minidisk_co_preadv(BlockDriverState *bs,
                                           int64_t offset, int64_t bytes,
                                           QEMUIOVector *qiov,
                                           BdrvRequestFlags flags)
{
    return minidisk_co_request(bs, CPSIM_DISK_READ, offset, qiov);
}

static int coroutine_fn minidisk_co_pwritev(BlockDriverState *bs,
                                            int64_t offset, int64_t bytes,
                                            QEMUIOVector *qiov,
                                            BdrvRequestFlags flags)
{
    return minidisk_co_request(bs, CPSIM_DISK_WRITE, offset, qiov);
}

static int coroutine_fn minidisk_co_flush(BlockDriverState *bs)
{
    return minidisk_co_request(bs, CPSIM_DISK_FLUSH, 0, NULL);
}

static BlockDriver bdrv_minidisk = {
    .format_name            = "minidisk",
    .protocol_name          = "minidisk",
    .instance_size          = sizeof(BDRVMinidiskState),

    .bdrv_open              = minidisk_open,
    .bdrv_refresh_limits    = minidisk_refresh_limits,
    .bdrv_co_getlength      = minidisk_co_getlength,
    .bdrv_co_preadv         = minidisk_co_preadv,
    .bdrv_co_pwritev        = minidisk_co_pwritev,
    .bdrv_co_flush_to_disk  = minidisk_co_flush,
};

/* Make @bytes of a mapped request resident, from @offset on. */
static void page_in(const struct iovec *iov, unsigned count, size_t offset,
                    size_t bytes, bool is_write)
{
    for (; count && bytes; iov++, count--) {
        size_t skip = MIN(offset, iov->iov_len);
        hwaddr length = MIN(bytes, iov->iov_len - skip);
        ram_addr_t address;

        offset -= skip;
        bytes -= length;
        if (memory_region_from_host(iov->iov_base, &address) == cpsim_storage) {
            cpsim_access(address + skip, &length, is_write, false);
        }
    }
}

/*
 * A request's pages are pinned, but may be paged out.  CP brings in the data
 * of a read or a write while the guest runs on.  QEMU itself needs the rest.
 */
void cpsim_prepare_request(VirtIODevice *vdev, BlockDriverState *bs,
                           const VirtQueueElement *elem)
{
    size_t in_len = iov_size(elem->in_sg, elem->in_num);
    struct virtio_blk_outhdr header = { };
    uint32_t type;

    page_in(elem->out_sg, elem->out_num, 0, sizeof(header), false);
    iov_to_buf(elem->out_sg, elem->out_num, 0, &header, sizeof(header));
    type = virtio_is_big_endian(vdev) ? be32_to_cpu(header.type) :
                                        le32_to_cpu(header.type);

    if (bs && bs->drv == &bdrv_minidisk &&
        (type == VIRTIO_BLK_T_IN || type == VIRTIO_BLK_T_OUT)) {
        /* The status */
        page_in(elem->in_sg, elem->in_num, in_len - 1, 1, true);
    } else {
        page_in(elem->out_sg, elem->out_num, 0, SIZE_MAX, false);
        page_in(elem->in_sg, elem->in_num, 0, SIZE_MAX, true);
    }
}

static void bdrv_minidisk_init(void)
{
    bdrv_register(&bdrv_minidisk);
}

block_init(bdrv_minidisk_init);
