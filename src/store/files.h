/*
 * files.h
 *	  Shares what a backend has derived from an index with the others, as files that they map.
 */
#ifndef GX_STORE_FILES_H
#define GX_STORE_FILES_H

#include "store/store.h"

typedef struct GxFilePart
{
	const void *bytes;
	size_t size;
} GxFilePart;

/*
 * Makes some parts the contents of an index's file of this name. The file that it replaces gets the
 * name previous, unless that is NULL. Returns false if it cannot be written.
 */
extern bool gx_publish_file(const GxView *view, const char *name, const char *previous,
							const GxFilePart *parts, int nparts);

/* The contents of an index's file, until a context goes. NULL if there is none. */
extern const void *gx_map_published(const GxView *view, const char *name, MemoryContext context);

/* Tells a database from those that have had its OID and its files' names. */
extern TransactionId gx_database_version(void);

#endif
