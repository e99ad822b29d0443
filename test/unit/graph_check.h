/*
 * graph_check.h
 *	  Runs a case on every device, and checks its answer.
 */
#ifndef GX_UNIT_GRAPH_CHECK_H
#define GX_UNIT_GRAPH_CHECK_H

#include "graph_case.h"

/* The expected count, if it does not fit in bigint. */
#define OVERFLOWS UINT64_MAX

extern void case_add_undirected(GraphCase *test, int from, int to);
extern uint64_t binomial(uint64_t count, uint64_t chosen);

/* The reply to a request that must succeed, from a stream or else from the CPU. */
extern const GxGraphReply *case_answer(GraphCase *test, const GxBuffer *request,
									   struct GxCudaStream *stream);

extern void case_check_count(GraphCase *test, uint64_t expected);

/* Lists up to so many matches, changing device after each piece. Returns how many there were. */
extern uint64_t case_list_in_pieces(GraphCase *test, uint32_t piece, uint64_t most, CaseRows *rows);

#endif
