/*
 * The interface between QEMU and cpsim's assist library
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef SYSTEM_CPSIM_ABI_H
#define SYSTEM_CPSIM_ABI_H

/* The library has the same declarations; change both, and this number. */
#define CPSIM_ABI_VERSION 6

/* An instruction yields a condition code, -(program code), or one of these. */
#define CPSIM_KEEP_CC       4
#define CPSIM_UNKNOWN       5
#define CPSIM_FINISH_ALONE  6   /* call finish_alone() with all CPUs stopped */

/* A CPU's access yields -(program code), or one of these. */
#define CPSIM_READ_ONLY     0   /* a store must come back for the change bit */
#define CPSIM_READ_WRITE    1
#define CPSIM_ON_DASD       2   /* only if the caller may_defer */
#define CPSIM_SHARED        3   /* read-only, and at shared_frame() */

#define CPSIM_DISK_READ     0
#define CPSIM_DISK_WRITE    1
#define CPSIM_DISK_FLUSH    2

#define CPSIM_BALLOON_INFLATE   0
#define CPSIM_BALLOON_DEFLATE   1
#define CPSIM_BALLOON_REPORT    2

typedef struct CpsimCpu {
    uint64_t *gprs;
    uint64_t psw_mask;
    uint64_t prefix;
    uint32_t index;
} CpsimCpu;

typedef struct CpsimInterruption {
    uint64_t parameter;
    uint16_t code;
    uint16_t subcode;
} CpsimInterruption;

/* With this bit an extent's address is an offset into the shared frames. */
#define CPSIM_EXTENT_SHARED (1ULL << 63)

typedef struct CpsimExtent {
    uint64_t address;
    uint64_t length;
} CpsimExtent;

typedef struct CpsimStat {
    uint64_t value;
    uint16_t tag;
} CpsimStat;

/* What QEMU does for the library.  Addresses are absolute. */
typedef struct CpsimServices {
    uint32_t version;
    uint32_t cpus;
    uint64_t storage_size;

    /* From any thread. */
    void (*settle_cpus)(void);
    void (*forget_code)(uint64_t address, uint64_t length);

    /* With the BQL held. */
    bool (*read)(uint64_t address, void *data, size_t length);
    bool (*write)(uint64_t address, const void *data, size_t length);
    void (*set_pending)(uint32_t cpu, uint64_t cr0_subclasses);
    void (*disk_done)(uint64_t tag, int32_t error);
    void (*net_receive)(const void *frame, size_t length);
    void (*ipl)(void);
    void (*signal_shutdown)(void);

    /* From diagnose() only.  This address is logical, for the calling CPU. */
    bool (*access_logical)(uint64_t address, void *data, size_t length,
                           bool store);

    /* With the BQL held: stop the machine soon, call save(), and go on. */
    void (*request_save)(void);
    /* From save() and restore() only.  These return an errno or 0. */
    int32_t (*save_devices)(int32_t fd);
    int32_t (*load_devices)(int32_t fd);

    /* With the BQL held. */
    void (*set_balloon)(uint32_t pages);

    /* From any thread: when it returns, no TLB leads to this shared frame. */
    void (*forget_frame)(uint64_t offset);
} CpsimServices;

/* What the library does for QEMU. */
typedef struct CpsimAssist {
    /*
     * From a CPU's thread, or with the BQL held.  These may wait for CP.  An
     * access by_cp is one for disk_start(): its pages may stay paged out.
     */
    int32_t (*cpu_access)(uint64_t address, bool store, bool may_defer);
    uint64_t (*device_access)(uint64_t address, uint64_t length, bool store,
                              bool by_cp);
    void (*pin)(uint64_t address, uint64_t length);
    void (*unpin)(uint64_t address, uint64_t length, bool stored);
    int32_t (*essa)(uint64_t address, uint32_t orc, bool problem_state);
    bool (*changed)(uint64_t address);
    void (*set_changed)(uint64_t address, bool changed);

    /* Between instructions, without the BQL. */
    void (*finish_alone)(uint32_t cpu);
    void (*wait_for_frames)(void);

    /* With the BQL held. */
    bool (*cpu_settled)(uint32_t cpu);
    bool (*defer_fault)(const CpsimCpu *cpu, uint64_t address);
    int32_t (*diagnose)(const CpsimCpu *cpu, uint32_t code,
                        uint32_t rx, uint32_t ry);
    int32_t (*iucv)(const CpsimCpu *cpu);
    void (*take_interruption)(const CpsimCpu *cpu, uint64_t cr0,
                              CpsimInterruption *interruption);
    void (*reset)(void);
    void (*disk_start)(uint64_t tag, uint32_t vdev, uint32_t operation,
                       uint64_t offset, const CpsimExtent *extents,
                       size_t count);
    void (*net_transmit)(const void *frame, size_t length);
    int32_t (*event_fd)(void);
    void (*poll)(void);

    /* With the BQL held and the machine stopped.  These may wait for CP. */
    void (*save)(void);
    bool (*will_restore)(void);
    bool (*restore)(void);

    /*
     * With the BQL held.  To inflate or report, all CPUs must be stopped too,
     * and true means that they must settle before they run again.
     */
    bool (*balloon_pages)(uint32_t request, const CpsimExtent *extents,
                          size_t count);
    void (*balloon_size)(uint32_t pages);
    void (*balloon_stats)(const CpsimStat *stats, size_t count);
    void (*balloon_reset)(void);

    /*
     * Merged pages.  Offsets are into the shared frames, and -1 is none.
     * device_read() is device_access() for a read that can be redirected: if
     * the first page is merged it sets *offset and grants that page alone.
     */
    const void *(*shared_frames)(uint64_t *size);
    int64_t (*shared_frame)(uint64_t address);
    uint64_t (*device_read)(uint64_t address, uint64_t length, int64_t *offset,
                            bool by_cp);
    void (*pin_shared)(uint64_t address, uint64_t offset, uint64_t length);
    void (*unpin_shared)(uint64_t offset, uint64_t length);

    /*
     * From a CPU's thread, between instructions and without the BQL.  If
     * take_turn() returns false, do any queued work and ask again.
     */
    bool (*take_turn)(void);
    void (*end_turn)(void);

    /* Unlike QEMU's arguments and log files, these keep passwords private. */
    const char *(*kernel_parameters)(void);
    void (*console_output)(const void *output, size_t length);
} CpsimAssist;

/* The library's one symbol.  On failure it says why and returns NULL. */
typedef const CpsimAssist *CpsimAttach(const CpsimServices *services);

#endif
