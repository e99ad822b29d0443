/*
 * tuning.c
 *	  The values that the product runs with.
 */
#include "core/graph/tuning.h"

GxGraphTuning gx_graph_tuning = {
	.cpu = {.step = 2,
			.row = 0.02,
			.probe = 0.002,
			.wedge = 0.003,
			.factor = 0.01,
			.merges_wedges = true},
	.gpu = {.step = 20, .row = 1e-4, .probe = 1.5e-5, .wedge = 1.2e-4, .factor = 1.2e-5},
	.dense_members = 1.0 / 128,
	.layered_rows = 100000,
	.settled_rows = 512,
	.settling_work = 4,
	.unfiltered_share = 0.25,
	.unfiltered_rows = 2000,
	.round_entries = 200000,
	.anchor_gain = 1.2,
	.variant_gain = 2,
	.variant_links = 10,
	.odd_cost = 4,
	.factor_gain = 1,
	.hub_degree = 32,
	.hub_visits = 20000,
	.serial_effort = 200000,
	.pulled_entries = 16384,
	.relaxed_entries = 1 << 20,
	.serial_entries = 16384,
	.landmark_searches = 9,
	.serial_vertices = 4096,
	.batch_rows = 8 << 20,
	.even_task = 16384,
};
