// SPDX-License-Identifier: GPL-2.0-or-later
#include "disk.h"
#include "report.h"

#define SUBCHANNEL		0x10000
#define PMCW_ENABLED		0x00800000
#define ORB_FORMAT_1_ALL_PATHS	0x00c0ff00
#define CCW_SUPPRESS_LENGTH	0x20
#define CHANNEL_AND_DEVICE_END	0x0c00

#define CCW_SET_QUEUE		0x13
#define CCW_WRITE_STATUS	0x31
#define CCW_SENSE_ID		0xe4

/* A legacy driver cannot choose: this is the size that the device has. */
#define QUEUE_SIZE		1024
#define DRIVER_READY		0x07
#define DESCRIPTOR_NEXT		1
#define DESCRIPTOR_STORE	2
#define VIRTIO_NOTIFY		3

/* A queue in virtio's legacy layout, which needs no negotiation. */
static volatile struct {
	struct descriptor {
		u64 address;
		u32 length;
		u16 flags, next;
	} descriptors[QUEUE_SIZE];
	struct {
		u16 flags, index, ring[QUEUE_SIZE];
	} available;
	struct {
		u16 flags, index;
	} used ALIGNED(PAGE_SIZE);
} queue;

#define SUBCHANNEL_OPERATION(mnemonic, block) ({				\
	register u64 r1 asm("1") = SUBCHANNEL;					\
	u32 cc;									\
										\
	asm volatile(mnemonic " 0(%2)\n	ipm %0"					\
		     : "=d" (cc) : "d" (r1), "a" (block) : "cc", "memory");	\
	cc >> 28;								\
})

static bool run_ccw(u8 command, u64 address, u16 count)
{
	struct {
		u8 command, flags;
		u16 count;
		u32 address;
	} ccw ALIGNED(8) = { command, CCW_SUPPRESS_LENGTH, count, address };
	u32 orb[8] = { 0, ORB_FORMAT_1_ALL_PATHS, (u64)&ccw }, schib[13], irb[24];
	u64 deadline = deadline_in(PATIENCE_MS);

	if (SUBCHANNEL_OPERATION("stsch", schib))
		abandon("this image needs a minidisk");
	schib[1] |= PMCW_ENABLED;
	if (SUBCHANNEL_OPERATION("msch", schib) || SUBCHANNEL_OPERATION("ssch", orb))
		abandon("the channel program did not start");
	while (SUBCHANNEL_OPERATION("tsch", irb))
		if (has_passed(deadline))
			abandon("the channel program did not end");
	return irb[2] >> 16 == CHANNEL_AND_DEVICE_END;
}

bool sense_id(u64 address)
{
	return run_ccw(CCW_SENSE_ID, address, 8);
}

static void start_driver(void)
{
	struct {
		u64 address;
		u32 alignment;
		u16 index, size;
	} layout = { (u64)&queue, PAGE_SIZE, 0, QUEUE_SIZE };
	u8 status = DRIVER_READY;

	if (!run_ccw(CCW_SET_QUEUE, (u64)&layout, sizeof(layout)) ||
	    !run_ccw(CCW_WRITE_STATUS, (u64)&status, sizeof(status)))
		abandon("the minidisk refused its queue");
}

static void notify(void)
{
	register u64 r1 asm("1") = VIRTIO_NOTIFY, r2 asm("2") = SUBCHANNEL, r3 asm("3") = 0;

	asm volatile("diag 2,4,0x500" : "+d" (r2) : "d" (r1), "d" (r3) : "cc", "memory");
}

static bool transfer(u64 page, bool to_disk)
{
	u32 request[4] = { to_disk };
	volatile u8 status = 0xff;
	u64 deadline = deadline_in(PATIENCE_MS);
	u16 data_flags = DESCRIPTOR_NEXT | (to_disk ? 0 : DESCRIPTOR_STORE);

	if (!queue.available.index)
		start_driver();
	queue.descriptors[0] = (struct descriptor){ (u64)request, 16, DESCRIPTOR_NEXT, 1 };
	queue.descriptors[1] = (struct descriptor){ page, PAGE_SIZE, data_flags, 2 };
	queue.descriptors[2] = (struct descriptor){ (u64)&status, 1, DESCRIPTOR_STORE };
	queue.available.index++;
	notify();
	while (queue.used.index != queue.available.index)
		if (has_passed(deadline))
			abandon("the minidisk did not answer");
	return !status;
}

bool read_disk(u64 page)
{
	return transfer(page, false);
}

bool write_disk(u64 page)
{
	return transfer(page, true);
}
