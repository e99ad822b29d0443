/*
 * fingerprint.h
 *	  Hashes that tell whether text is still analyzed as it was.
 */
#ifndef GX_ANALYSIS_FINGERPRINT_H
#define GX_ANALYSIS_FINGERPRINT_H

#include "common/hashfn.h"

#include "store/analysis.h"

/* A hash of how a configuration turns text into lexemes. Cached. */
extern uint64 gx_config_fingerprint(Oid config, GxFingerprintKind kind);

/* A hash of how a collation changes the case of letters. Cached. */
extern uint64 gx_case_fingerprint(Oid collation);

/* A hash of how a type like text hashes letters under a collation; else a constant. Cached. */
extern uint64 gx_hashing_fingerprint(Oid type, Oid collation);

/* Continues a hash over some bytes. */
static inline uint64
gx_hash_more(uint64 hash, const void *bytes, size_t size)
{
	return hash_bytes_extended(bytes, (int) size, hash + size);
}

#endif
