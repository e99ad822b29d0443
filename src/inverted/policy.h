/*
 * policy.h
 *	  A table's policy as conditions on the columns of a gpu index.
 *
 * gx_conditions_write adds them to each query, and marks the request. A searcher gives any request
 * without that mark the policy's mask. So whatever a searcher returns has passed the policy.
 */
#ifndef GX_INVERTED_POLICY_H
#define GX_INVERTED_POLICY_H

#include "access/skey.h"

#include "core/inverted/reader.h"
#include "store/policy.h"

typedef struct GxPolicyKeys
{
	Oid index;
	ScanKeyData *keys;
	int nkeys;			  /* 0 if the policy needs its mask */
	GxInvRequest request; /* with one query, which has just them */
	GxId id;			  /* a digest of that */
	size_t size;		  /* of that */
} GxPolicyKeys;

/* The exact keys for an index of the policy's table or of a part of it. NULL if there are none. */
extern const GxPolicyKeys *gx_policy_keys(GxPolicy *policy, Relation index);

/* Lowers the most queries for one request, since each repeats the keys. Those may be NULL. */
extern uint32 gx_policy_most_queries(const GxPolicyKeys *keys, uint32 most);

/* Names the rows that pass, among those of that index which the snapshot sees. */
extern GxId gx_policy_id(GxPolicy *policy, Relation index);

/* Whether such a request tests only values, and no lists; and if so, whether a row passes it. */
extern bool gx_policy_is_by_values(const GxInvRequest *request);
extern bool gx_policy_passes(const GxInvRequest *request, const GxInvReader *reader, uint32 row);

#endif
