/* SPDX-License-Identifier: GPL-2.0-or-later */
ENTRY(start)
PHDRS { image PT_LOAD; }
/* For relative branches to a page that a test maps. */
second_megabyte = 0x100000;
SECTIONS
{
	/* QEMU stores kernel parameters at 0x10480 of an image entered at 0x10000. */
	. = 0x20000;
	.text : { *(.text*) *(.rodata*) } :image
	.data : { *(.data*) *(.bss*) *(COMMON) } :image
	/DISCARD/ : { *(.eh_frame) *(.note*) }
}
