/*
 * The virtio balloon under cpsim: its pages go to CP, which sets its target
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/core/cpu.h"
#include "hw/virtio/virtio-access.h"
#include "qemu/iov.h"
#include "qemu/main-loop.h"
#include "system/cpsim-balloon.h"
#include "system/runstate.h"

/* Linux sends at most this many page numbers in a request. */
#define BATCH 256
#define MAX_STATS 64

/* CP's wish.  It may come before the device exists, or is restored. */
static uint32_t target_pages;
static bool release_queued;

static VirtIOBalloon *find_balloon(void)
{
    return VIRTIO_BALLOON(object_resolve_path_type("", TYPE_VIRTIO_BALLOON,
                                                   NULL));
}

static void pass_pages(uint32_t request, const CpsimExtent *extents,
                       size_t count)
{
    if (count && cpsim->balloon_pages(request, extents, count)) {
        cpsim_settle_cpus();
    }
}

static void pass_page_numbers(VirtIOBalloon *s, VirtQueueElement *elem,
                              uint32_t request)
{
    CpsimExtent extents[BATCH];
    uint32_t pfns[BATCH];
    size_t offset = 0, count;

    do {
        count = iov_to_buf(elem->out_sg, elem->out_num, offset, pfns,
                           sizeof(pfns)) / sizeof(pfns[0]);
        for (size_t i = 0; i < count; i++) {
            uint64_t pfn = virtio_tswap32(VIRTIO_DEVICE(s), pfns[i]);

            extents[i].address = pfn << VIRTIO_BALLOON_PFN_SHIFT;
            extents[i].length = 1 << VIRTIO_BALLOON_PFN_SHIFT;
        }
        pass_pages(request, extents, count);
        offset += sizeof(pfns);
    } while (count == BATCH && offset < iov_size(elem->out_sg, elem->out_num));
}

static void pass_blocks(VirtIOBalloon *s, VirtQueueElement *elem)
{
    g_autofree CpsimExtent *extents = g_new(CpsimExtent, elem->in_num);

    /* A guest that poisons its free pages expects to find the poison again. */
    if (s->poison_val) {
        return;
    }
    for (unsigned i = 0; i < elem->in_num; i++) {
        extents[i].address = elem->in_addr[i];
        extents[i].length = elem->in_sg[i].iov_len;
    }
    pass_pages(CPSIM_BALLOON_REPORT, extents, elem->in_num);
}

/* The guest may reuse a page once it has the answer, so CP comes first. */
static void serve(VirtIOBalloon *s, VirtQueue *vq)
{
    VirtQueueElement *elem;

    while (vq && (elem = virtqueue_pop(vq, sizeof(*elem)))) {
        if (vq == s->reporting_vq) {
            pass_blocks(s, elem);
        } else {
            pass_page_numbers(s, elem, vq == s->ivq ? CPSIM_BALLOON_INFLATE
                                                    : CPSIM_BALLOON_DEFLATE);
        }
        virtqueue_push(vq, elem, 0);
        virtio_notify(VIRTIO_DEVICE(s), vq);
        g_free(elem);
    }
}

/* No CPU runs, so pages can go even if a TLB still holds them. */
static void do_release(CPUState *cs, run_on_cpu_data data)
{
    VirtIOBalloon *s;

    BQL_LOCK_GUARD();
    release_queued = false;
    s = find_balloon();
    /* A machine that is being saved keeps its requests in the rings. */
    if (s && runstate_is_running()) {
        serve(s, s->ivq);
        serve(s, s->reporting_vq);
    }
}

void cpsim_balloon_kick(VirtIOBalloon *s, VirtQueue *vq)
{
    if (vq == s->dvq) {
        serve(s, vq);
    } else if (!release_queued) {
        release_queued = true;
        async_safe_run_on_cpu(current_cpu ?: first_cpu, do_release,
                              RUN_ON_CPU_NULL);
    }
}

void cpsim_balloon_start(VirtIOBalloon *s)
{
    if (s->num_pages != target_pages) {
        cpsim_balloon_set_target(target_pages);
    }
    cpsim->balloon_size(s->actual);
    cpsim_balloon_kick(s, s->ivq);
}

/* An unchanged target is news too: it refills a balloon that gave way. */
void cpsim_balloon_set_target(uint32_t pages)
{
    VirtIOBalloon *s = find_balloon();

    target_pages = pages;
    if (s) {
        s->num_pages = pages;
        if (runstate_is_running()) {
            virtio_notify_config(VIRTIO_DEVICE(s));
        }
    }
}

/* The device keeps only the tags that it knows; CP gets them all. */
void cpsim_balloon_stats(VirtIOBalloon *s, VirtQueueElement *elem)
{
    VirtIOBalloonStat sent[MAX_STATS];
    CpsimStat stats[MAX_STATS];
    size_t count = iov_to_buf(elem->out_sg, elem->out_num, 0, sent,
                              sizeof(sent)) / sizeof(sent[0]);

    for (size_t i = 0; i < count; i++) {
        stats[i].tag = virtio_tswap16(VIRTIO_DEVICE(s), sent[i].tag);
        stats[i].value = virtio_tswap64(VIRTIO_DEVICE(s), sent[i].val);
    }
    cpsim->balloon_stats(stats, count);
}
