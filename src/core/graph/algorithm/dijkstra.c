/*
 * dijkstra.c
 *	  Dijkstra's method on one CPU thread, for graphs such as roads, where a frontier stays narrow.
 *
 * For one target a second search runs backward. Its costs are added in another order, and so may
 * differ in rounding. They only prune the forward search, which goes on until it has the target.
 * Once the two have met, most of a hub's edges are too heavy to lead anywhere and are only read, so
 * a pair is found this way in a dense graph too. With landmarks the backward search is A*, and runs
 * first, through every vertex of a cheapest path.
 */
#include "core/graph/algorithm/landmarks.h"

/* More than rounding can add to the cost of any path. */
#define SLACK (1 + 1e-6)

/* A search is left to the rounds once it has met more vertices than so many for each settled one.
 */
#define MET_PER_SETTLED 4

/* Or once its queue is so many times as long as it may be at first. */
#define QUEUE_GROWTH 8

/* A pair may meet so many times as many at first, and so many entries read count as one met. */
#define PAIR_GROWTH 32
#define ENTRIES_PER_MET 32

/* The vertices whose labels are found through one page. Neighbours on a map mostly share one. */
#define PAGE_VERTICES 64

/* Even a tentative job patches a large graph with so many changed rows. */
#define FEW_CHANGES 100000

#define HEAP_FAN 4
#define UNSETTLED UINT32_MAX

enum
{
	FORWARD,
	BACKWARD
};

/* What is known of a vertex that a search has met. */
typedef struct Label
{
	uint64_t costs[2];
	uint32_t vertex;
	uint32_t steps;	 /* forward, like the rest */
	uint32_t parent; /* its slot */
	uint32_t slot;
} Label;

/* An entry of a queue. It is stale if its label has since become better. */
typedef struct Offer
{
	uint64_t cost;
	uint32_t steps;
	uint32_t label;
} Offer;

typedef struct Side
{
	GxPatchedLists graph;

	/* A hash table of the loose edges, by their starts. Links are 1 more than an edge's number. */
	uint32_t *chains;
	uint32_t *links;
	uint32_t chain_mask;

	GxBuffer heap;
	uint64_t entries; /* of the vertices that it has settled */
} Side;

typedef struct Dijkstra
{
	GxAlgorithmTask *task;
	Side sides[2];
	uint32_t *pages; /* where each starts in places. Those without a label share the first */
	GxBuffer places; /* 1 more than the number of each vertex's label, or 0 */
	GxBuffer labels;
	uint32_t settled; /* by either side */
	uint64_t best;	  /* of the whole paths seen, if there is a backward side */
	uint64_t limit;	  /* the least cost that exceeds it, whatever the rounding */

	GxLandmarks landmarks;
	bool paired; /* there is a backward side */

	/* By slot, as is the task's routes. */
	GxBuffer steps;
	GxBuffer costs;
	GxBuffer chosen;
} Dijkstra;

static inline Label *
label_at(const Dijkstra *search, uint32_t number)
{
	return (Label *) search->labels.bytes + number;
}

static inline uint32_t
count_labels(const Dijkstra *search)
{
	return (uint32_t) (search->labels.sink.size / sizeof(Label));
}

/* gx_buffer_extend, without a call while there is room. */
static inline void *
extend(GxBuffer *buffer, size_t size)
{
	if (buffer->sink.size + size > buffer->capacity)
		return gx_buffer_extend(buffer, size);
	return buffer->bytes + (buffer->sink.size += size) - size;
}

static inline uint32_t *
place_of(const Dijkstra *search, uint32_t vertex)
{
	return (uint32_t *) search->places.bytes + search->pages[vertex / PAGE_VERTICES] +
		   vertex % PAGE_VERTICES;
}

static uint32_t
add_page(Dijkstra *search)
{
	const size_t size = PAGE_VERTICES * sizeof(uint32_t);

	memset(gx_buffer_extend(&search->places, size), 0, size);
	return (uint32_t) ((search->places.sink.size - size) / sizeof(uint32_t));
}

static inline uint32_t
find_label(Dijkstra *search, uint32_t vertex)
{
	uint32_t place = *place_of(search, vertex);

	if (place > 0)
		return place - 1;
	if (search->pages[vertex / PAGE_VERTICES] == 0)
		search->pages[vertex / PAGE_VERTICES] = add_page(search);
	*(Label *) extend(&search->labels, sizeof(Label)) =
		(Label){{GX_NO_MEASURE, GX_NO_MEASURE}, vertex, .slot = UNSETTLED};
	return (*place_of(search, vertex) = count_labels(search)) - 1;
}

/* By cost and then steps, without a branch. No cost is near overflow. */
static inline bool
is_better(Offer one, Offer other)
{
	return one.cost < other.cost + (one.steps < other.steps);
}

static inline size_t
queued(const Side *side)
{
	return side->heap.sink.size / sizeof(Offer);
}

static inline void
enqueue(Side *side, Offer offer)
{
	size_t place = queued(side);
	Offer *heap = (Offer *) extend(&side->heap, sizeof(Offer)) - place;

	for (; place > 0 && is_better(offer, heap[(place - 1) / HEAP_FAN]);
		 place = (place - 1) / HEAP_FAN)
		heap[place] = heap[(place - 1) / HEAP_FAN];
	heap[place] = offer;
}

/* The last offer takes the first one's place, and stands in for the children that are missing. */
static inline Offer
dequeue(Side *side)
{
	Offer *heap = (Offer *) side->heap.bytes;
	size_t count = queued(side) - 1;
	Offer first = heap[0];
	Offer last = heap[count];
	size_t place = 0;

	for (size_t child; (child = place * HEAP_FAN + 1) < count; place = child)
	{
		size_t second = GX_MIN(child + 2, count - 1);

		child += is_better(heap[child + 1], heap[child]);
		second += is_better(heap[second + 1], heap[second]);
		child += (second - child) & -(size_t) is_better(heap[second], heap[child]);
		if (!is_better(heap[child], last))
			break;
		heap[place] = heap[child];
	}
	heap[place] = last;
	side->heap.sink.size -= sizeof(Offer);
	return first;
}

/* No vertex that a side has yet to settle costs less. */
static inline uint64_t
radius_of(const Side *side)
{
	return queued(side) > 0 ? ((const Offer *) side->heap.bytes)->cost : GX_NO_MEASURE;
}

/* What a vertex is queued by in the backward search. */
static inline uint64_t
backward_key(const Dijkstra *search, const Label *label)
{
	const GxLandmarks *landmarks = &search->landmarks;

	if (landmarks->costs == NULL)
		return label->costs[BACKWARD];
	return gx_cost_after(
		label->costs[BACKWARD],
		gx_least_cost(&landmarks->source, gx_landmark_costs(landmarks, label->vertex)));
}

static inline void
note_meeting(Dijkstra *search, const Label *label)
{
	uint64_t cost = gx_cost_after(label->costs[FORWARD], label->costs[BACKWARD]);

	if (cost >= search->best)
		return;
	search->best = cost;
	search->limit = GX_MIN(gx_measure(gx_float8_of((int64_t) cost) * SLACK) + 1, GX_NO_MEASURE);
}

/* At most what a cheapest path costs beyond a vertex that one side's opposite has not settled. */
static inline uint64_t
least_rest(const Dijkstra *search, int way)
{
	if (!search->paired)
		return 0;
	if (search->landmarks.costs != NULL)
		return way == FORWARD ? GX_NO_MEASURE : 0;
	return radius_of(&search->sides[!way]);
}

/* Whether the other side leaves it possible that a cheapest path reaches a vertex at some cost. */
static inline bool
is_on_course(const Dijkstra *search, int way, uint64_t cost, uint32_t vertex)
{
	uint32_t place = *place_of(search, vertex);

	return place > 0 &&
		   gx_cost_after(cost, label_at(search, place - 1)->costs[!way]) < search->limit;
}

static void
chain_loose_edges(Side *side)
{
	const GxPatch *patch = &side->graph.patch;

	side->chain_mask = (uint32_t) (((uint64_t) 1 << gx_bit_width(patch->nloose)) - 1);
	side->chains = GX_NEW_ZERO(uint32_t, side->chain_mask + (size_t) 1);
	side->links = GX_NEW(uint32_t, patch->nloose);
	for (uint32_t i = 0; i < patch->nloose; i++)
	{
		uint32_t *chain = &side->chains[patch->loose[i].from & side->chain_mask];

		side->links[i] = *chain;
		*chain = i + 1;
	}
}

static void
start_side(Dijkstra *search, int way, GxDirection direction, uint32_t vertex)
{
	Side *side = &search->sides[way];
	uint32_t number = find_label(search, vertex);

	side->graph = gx_dijkstra_lists(search->task, direction);
	chain_loose_edges(side);
	label_at(search, number)->costs[way] = 0;
	label_at(search, number)->parent = GX_NO_LINK;
	enqueue(side, (Offer){way == BACKWARD ? backward_key(search, label_at(search, number)) : 0, 0,
						  number});
}

static inline uint32_t
vertex_in_slot(const Dijkstra *search, uint32_t slot)
{
	return ((const uint32_t *) search->task->routes.vertices.bytes)[slot];
}

static inline void
offer_path(Dijkstra *search, int way, const Label *from, uint64_t cost, uint32_t vertex)
{
	Side *side = &search->sides[way];
	Offer offer = {cost, way == FORWARD ? from->steps + 1 : 0, find_label(search, vertex)};
	Label *to = label_at(search, offer.label);
	Offer held = {to->costs[way], way == FORWARD ? to->steps : 0};

	if (is_better(held, offer))
		return;
	if (way == FORWARD &&
		(is_better(offer, held) ||
		 gx_task_id_before(search->task, from->vertex, vertex_in_slot(search, to->parent))))
	{
		to->parent = from->slot;
		to->steps = offer.steps;
	}
	if (!is_better(offer, held))
		return;
	to->costs[way] = cost;
	note_meeting(search, to);
	if (way == BACKWARD)
		offer.cost = backward_key(search, to);

	/* The list will be read long after, when its vertex is settled. */
	__builtin_prefetch(&side->graph.lists.neighbours[side->graph.lists.offsets[vertex]]);
	__builtin_prefetch(&side->graph.weights[side->graph.lists.offsets[vertex]]);
	enqueue(side, offer);
}

/*
 * Whether an edge is worth following at some cost, if at least rest lies beyond it. That need not
 * hold of a vertex that the other side has settled. But if a cheapest path goes on to such a one,
 * the other side has come from there to the edge's start, and so the two have met.
 */
static inline bool
may_lead_on(const Dijkstra *search, int way, uint64_t cost, uint64_t rest, bool met,
			const uint32_t *end)
{
	return gx_cost_after(cost, rest) < search->limit ||
		   (met && cost < search->limit && is_on_course(search, way, cost, *end));
}

/* Most of a hub's edges fail that test by their weight alone. None above this one passes it. */
static inline uint64_t
heaviest_useful(const Dijkstra *search, uint64_t spent)
{
	double room = gx_float8_of((int64_t) search->limit) * SLACK - gx_float8_of((int64_t) spent);

	return room > 0 ? gx_measure(room) : 0;
}

static inline uint32_t
skip_heavy(const uint64_t *weights, uint32_t entry, uint32_t end, uint64_t heaviest)
{
	while (entry < end && weights[entry] > heaviest)
		entry++;
	return entry;
}

/* Relaxes the edges of a vertex that one side has just settled. */
static inline void
relax(Dijkstra *search, int way, Label from)
{
	Side *side = &search->sides[way];
	const uint32_t *neighbours = side->graph.lists.neighbours;
	const uint32_t *offsets = &side->graph.lists.offsets[from.vertex];
	const uint64_t *weights = side->graph.weights;
	const GxPatch *patch = &side->graph.patch;
	uint64_t rest = least_rest(search, way);
	bool met = is_on_course(search, way, from.costs[way], from.vertex);
	uint64_t heaviest = heaviest_useful(search, gx_cost_after(from.costs[way], met ? 0 : rest));

	for (uint32_t entry = offsets[0], end = offsets[1];
		 (entry = skip_heavy(weights, entry, end, heaviest)) < end; entry++)
	{
		uint64_t cost = gx_cost_after(from.costs[way], weights[entry]);

		if (may_lead_on(search, way, cost, rest, met, &neighbours[entry]) &&
			!gx_is_struck(patch->struck, entry))
			offer_path(search, way, &from, cost, neighbours[entry]);
	}
	for (uint32_t link = side->chains[from.vertex & side->chain_mask]; link > 0;
		 link = side->links[link - 1])
	{
		const GxLooseEdge *edge = &patch->loose[link - 1];
		uint64_t cost = gx_cost_after(from.costs[way], patch->weights[link - 1]);

		if (edge->from == from.vertex && may_lead_on(search, way, cost, rest, met, &edge->to))
			offer_path(search, way, &from, cost, edge->to);
	}
	side->entries += offsets[1] - offsets[0];
	search->settled++;
}

static void
settle_forward(Dijkstra *search)
{
	const GxVertexList *targets = &search->task->targets;
	Label *label = label_at(search, dequeue(&search->sides[FORWARD]).label);
	uint64_t rest = GX_MIN(label->costs[BACKWARD], least_rest(search, FORWARD));
	uint32_t place;

	if (label->slot != UNSETTLED || gx_cost_after(label->costs[FORWARD], rest) >= search->limit)
		return;
	label->slot = gx_routes_add(&search->task->routes, label->vertex, label->parent);
	*(uint32_t *) extend(&search->steps, sizeof(uint32_t)) = label->steps;
	*(uint64_t *) extend(&search->costs, sizeof(uint64_t)) = label->costs[FORWARD];
	place = gx_lower_bound(targets->vertices, 0, targets->count, label->vertex);
	if (place < targets->count && targets->vertices[place] == label->vertex)
		gx_sink_write(&search->chosen.sink, &label->slot, sizeof(uint32_t));
	relax(search, FORWARD, *label);
}

static void
settle_backward(Dijkstra *search)
{
	Offer offer = dequeue(&search->sides[BACKWARD]);

	if (offer.cost == backward_key(search, label_at(search, offer.label)))
		relax(search, BACKWARD, *label_at(search, offer.label));
}

/* Whether the rows that are wanted have been found: the targets', or those of the nearest few. */
static bool
has_enough(const Dijkstra *search)
{
	const GxAlgorithmTask *task = search->task;
	const GxAlgorithm *algorithm = task->algorithm;

	if (task->targets.vertices != NULL)
		return search->chosen.sink.size == task->targets.count * sizeof(uint32_t);
	if (algorithm->best == 0 || algorithm->best > task->routes.count)
		return false;
	return algorithm->order == GX_FIELD_ID ||
		   (algorithm->order == GX_FIELD_MEASURE &&
			(algorithm->flags & GX_ALGORITHM_DESCENDING) == 0 &&
			radius_of(&search->sides[FORWARD]) >
				((const uint64_t *) search->costs.bytes)[algorithm->best - 1]);
}

static bool
is_too_dense(const Dijkstra *search)
{
	const Side *sides = search->sides;
	uint64_t allowed = gx_graph_tuning.serial_vertices;
	uint64_t met =
		count_labels(search) + (sides[FORWARD].entries + sides[BACKWARD].entries) / ENTRIES_PER_MET;

	if (search->paired)
		allowed *= PAIR_GROWTH;
	return met > allowed + (uint64_t) MET_PER_SETTLED * search->settled ||
		   queued(&sides[FORWARD]) > allowed * QUEUE_GROWTH;
}

/* The entries that a side will have read after its next turn. */
static inline uint64_t
entries_after_turn(const Dijkstra *search, const Side *side)
{
	const Label *next = label_at(search, ((const Offer *) side->heap.bytes)->label);

	return side->entries + gx_degree(&side->graph.lists, next->vertex);
}

static bool
is_backward_turn(const Dijkstra *search)
{
	const Side *sides = search->sides;

	if (search->landmarks.costs != NULL)
		return radius_of(&sides[BACKWARD]) < search->limit;
	return gx_cost_after(radius_of(&sides[FORWARD]), radius_of(&sides[BACKWARD])) < search->best &&
		   entries_after_turn(search, &sides[BACKWARD]) <
			   entries_after_turn(search, &sides[FORWARD]);
}

GX_HOT __attribute__((flatten)) static bool
settle_all(Dijkstra *search)
{
	for (uint32_t turn = 0; queued(&search->sides[FORWARD]) > 0 && !has_enough(search); turn++)
	{
		if (is_too_dense(search))
			return false;
		if (turn % 1024 == 0)
			gx_check_cancel();
		if (is_backward_turn(search))
			settle_backward(search);
		else
			settle_forward(search);
	}
	return true;
}

GxPatchedLists
gx_dijkstra_lists(GxAlgorithmTask *task, GxDirection direction)
{
	GxCsr *csr = task->csr;
	const GxChanges *changes;
	uint64_t rows = 0;
	GxPatchedLists lists;

	if (csr->base_only)
	{
		const GxAdjacency *base = gx_csr_adjacency(csr, task->edges, direction);

		return (GxPatchedLists){*base, gx_csr_weights(csr, base, direction, task->algorithm)};
	}
	changes = gx_csr_has_changes(csr) ? gx_csr_changes(csr) : NULL;
	for (int i = 0; changes != NULL && i < changes->nlayers; i++)
		rows += changes->layers[i].rows->count;
	if (changes != NULL && rows <= FEW_CHANGES &&
		gx_csr_patch(csr, task->edges, direction, task->algorithm, &lists))
		return lists;
	return gx_task_patched(task, direction, true);
}

bool
gx_search_dijkstra(GxAlgorithmTask *task, uint32_t source, GxResults *results)
{
	Dijkstra search = {task, .best = GX_NO_MEASURE, .limit = GX_NO_MEASURE};
	GxBuffer *buffers[] = {&search.sides[0].heap, &search.sides[1].heap, &search.labels,
						   &search.steps,		  &search.costs,		 &search.chosen};
	const GxPatch *patch = &search.sides[FORWARD].graph.patch;
	bool finished;

	for (size_t i = 0; i < sizeof(buffers) / sizeof(*buffers); i++)
		gx_buffer_init(buffers[i]);
	gx_buffer_init(&search.places);
	add_page(&search);
	search.pages = GX_NEW_ZERO(uint32_t, GX_CEIL_DIV(task->csr->vertices.count, PAGE_VERTICES));
	start_side(&search, FORWARD, task->forward, source);
	search.paired = task->targets.count == 1;
	if (search.paired)
	{
		search.landmarks = gx_landmarks(task, patch, source);
		start_side(&search, BACKWARD, task->backward, task->targets.vertices[0]);
	}
	finished = settle_all(&search);
	if (finished && search.paired && search.landmarks.costs == NULL &&
		count_labels(&search) <= (uint64_t) MET_PER_SETTLED * search.settled)
		gx_landmarks_pay(task, patch, search.settled);
	gx_free(search.places.bytes);
	gx_free(search.labels.bytes);
	for (int way = FORWARD; way <= (int) search.paired; way++)
	{
		gx_free(search.sides[way].chains);
		gx_free(search.sides[way].links);
	}
	*results = (GxResults){task->routes.count,
						   (const uint32_t *) task->routes.vertices.bytes,
						   (const uint32_t *) search.steps.bytes,
						   (const uint64_t *) search.costs.bytes,
						   (const uint32_t *) search.chosen.bytes,
						   (uint32_t) (search.chosen.sink.size / sizeof(uint32_t))};
	if (task->targets.vertices == NULL)
		results->chosen = NULL;
	if (task->targets.vertices != NULL && results->nchosen == 0)
		results->count = 0;
	return finished;
}
