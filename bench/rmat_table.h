/*
 * rmat_table.h
 *	  Writes the files of a table of int4 columns, as COPY FREEZE would leave them.
 *
 * PostgreSQL fills one table at about a gigabyte a second and vacuums it in one process, which
 * for half a billion rows takes longer than all that is then measured.
 */
#ifndef RMAT_TABLE_H
#define RMAT_TABLE_H

#include <stdbool.h>
#include <stdint.h>

/* The row of that number, with its first column in the high half. Called from many threads. */
typedef uint64_t (*RowAt)(uint64_t number);

/* path is the file of an empty table that no session has read. */
extern void write_table(const char *path, uint64_t rows, RowAt row_at, bool weighted);

#endif
