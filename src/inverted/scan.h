/*
 * scan.h
 *	  The scan callbacks of the gpu access method.
 */
#ifndef GX_INVERTED_SCAN_H
#define GX_INVERTED_SCAN_H

#include "access/amapi.h"

extern void gx_scan_callbacks(IndexAmRoutine *routine);

#endif
