/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Keeps both ends at work until each has finished measuring. */
#ifndef FINISH_H
#define FINISH_H

/*
 * Repeats @turn until then; it is NULL at an end with nothing to do. A periodic signal
 * interrupts a turn that sleeps. @measures says whether this end's meter will close.
 */
void work_until_both_finish(int channel, void (*turn)(void), bool measures);

#endif
