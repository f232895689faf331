/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page states, and how a test gets a page into one. */
#ifndef PAGES_H
#define PAGES_H

#include "machine.h"

/* As ESSA reports them. */
enum state {
	Sr = 0x0, Sp = 0x2, Sz = 0x3,
	Ur = 0x4, Uz = 0x7,
	Pr = 0x8,
	Vr = 0xc, Vz = 0xf,
};

enum orc {
	GET_STATE,
	SET_STABLE,
	SET_UNUSED,
	SET_VOLATILE,
	SET_POTENTIALLY_VOLATILE,
	SET_STABLE_RESIDENT,
	SET_STABLE_IF_RESIDENT,
};

/* The image lies below this address; tests use the pages from here on. */
#define FIRST_TEST_PAGE	MIB

enum state essa(u64 orc, u64 page);
enum state state_of(u64 page);
const char *name_of(enum state state);

/* A page that nothing has touched. */
u64 fresh_page(void);
/* A fresh page that has been filled, unless the state is Sz, and brought into the state. */
u64 page_in(enum state state);
u64 page_on_dasd(void);

/* Has CP steal the page, and waits until it has. */
void steal(u64 page);
/* DIAG X'10'. */
struct diagnose release(u64 first, u64 last);

/* Contents that differ from page to page and from word to word. */
void fill(u64 page);
bool is_filled(u64 page);
bool is_zero(u64 page);

/* One instruction each. */
u64 load(u64 address);
void store(u64 address, u64 value);

/* The storage key's change bit. */
bool is_changed(u64 page);
void set_changed(u64 page, bool changed);

#endif
