/*
 * sieve.h
 *	  Applies the policies of a request's parts to their stored rows.
 */
#ifndef GX_CORE_GRAPH_CSR_SIEVE_H
#define GX_CORE_GRAPH_CSR_SIEVE_H

#include "core/graph/csr/csr.h"

/*
 * Sets the graph's segments and keys. They are the job's, with a tombstone also for each row that
 * fails a policy. Returns false if only PostgreSQL can tell whether some row does.
 */
extern bool gx_csr_sieve(GxCsr *csr);

/*
 * Which of a few places a copy of the lists under these policies takes, in which it replaces
 * another's; 0 without a policy. There are more places for copies that keep fewer rows.
 */
extern uint64_t gx_csr_policy_slot(const GxCsr *csr);

#endif
