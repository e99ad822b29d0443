/*
 * csr_fixture.h
 *	  Jobs over given rows, for tests of the Level-CSR and the counters.
 */
#ifndef GX_UNIT_CSR_FIXTURE_H
#define GX_UNIT_CSR_FIXTURE_H

#include "core/graph/count/device.h"
#include "core/placement.h"

#define FIXTURE_RELATIONS 3
#define FIXTURE_PARTS 2

/* A partition: some consecutive rows of a relation. */
typedef struct FixturePart
{
	GxRelationPart stored;
	uint32_t first;
	uint32_t count;
	bool *dead;	   /* by row of the partition */
	bool *settled; /* likewise: the settled part of the mask hides it */
} FixturePart;

typedef struct FixtureRelation
{
	GxGraphRow *rows;
	bool *hidden;
	uint32_t count;
	GxGraphSchema schema;
	bool vertices;
	bool includes_label; /* an integer one, as the only included column too */
	FixturePart parts[FIXTURE_PARTS];
} FixtureRelation;

typedef struct Fixture
{
	FixtureRelation relations[FIXTURE_RELATIONS];
	uint32_t nrelations;
	uint32_t flags; /* of the request */
	uint32_t
		large; /* if not 0, a relation is just two segments, of which the first has so many rows */
	GxAccessMode mode;
	GxJob job;
} Fixture;

/* Appends a row with integer ends and no label. */
extern void fixture_add(FixtureRelation *relation, GxKey source, GxKey target, bool hidden);

/*
 * Makes the job. Each relation is cut at random into partitions and segments, in the order of its
 * rows, and each hidden row gets a tombstone, a bit in a mask or both.
 */
extern void fixture_finish(Fixture *fixture);

/*
 * Makes the job of another snapshot, over the same segments but perhaps for the last of a
 * partition. Some rows that are not dead change sides, and the masks may keep their settled parts.
 */
extern void fixture_next_snapshot(Fixture *fixture);

/* Runs body on the fixture's graph on the CPU, and then on the GPU if there is one. */
extern void fixture_run(Fixture *fixture, void (*body)(GxCsr *csr, void *arg), void *arg);

/* The same on one device, NULL being the CPU. Returns how it ended. */
extern GxError fixture_try(Fixture *fixture, struct GxCudaStream *stream,
						   void (*body)(GxCsr *csr, void *arg), void *arg);

/* Runs a test with the GPU's memory limited. */
extern void fixture_under_limit(size_t bytes, void (*test)(void));

#endif
