/*
 * analysis.h
 *	  Keeps an index from being searched under another analysis than its rows had.
 */
#ifndef GX_STORE_ANALYSIS_H
#define GX_STORE_ANALYSIS_H

#include "utils/rel.h"

typedef enum GxFingerprintKind
{
	GX_FINGERPRINT_QUICK, /* changes whenever the full one may have */
	GX_FINGERPRINT_FULL	  /* changes only with behavior, and takes milliseconds */
} GxFingerprintKind;

/* Called before rows are encoded for an index. */
extern void gx_analysis_note_rows(Relation index);

/* Raises an error unless all the index's rows were analyzed as this session would. */
extern void gx_analysis_verify(Relation index);

/* Whether that would pass. */
extern bool gx_analysis_holds(Relation index);

/* Drops the record's ended transactions, before the commit log forgets which of them aborted. */
extern void gx_analysis_settle(Relation index);

/* Gives an index of format 1 its record, once its rows have been compared with the table's. */
extern void gx_analysis_adopt(Relation index, bool rows_agree);

#endif
