/*
 * dijkstra.c
 *	  Dijkstra's method on one CPU thread, for graphs such as roads, where a frontier stays narrow.
 *
 * For one target a second search runs backward. Its costs are added in another order, and so may
 * differ in rounding. They only prune the forward search, which goes on until it has the target.
 * With landmarks the backward search is A*, and runs first, through every vertex of a cheapest
 * path.
 */
#include "core/graph/algorithm/landmarks.h"

/* More than rounding can add to the cost of any path. */
#define SLACK (1 + 1e-6)

/* A search is left to the rounds once it has met more vertices than so many for each settled one.
 */
#define MET_PER_SETTLED 4

/* Or once its queue is so many times as long as it may be at first. */
#define QUEUE_GROWTH 8

/* The vertices whose labels are found through one page. Neighbours on a map mostly share one. */
#define PAGE_VERTICES 256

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
	const GxAdjacency *lists;
	const uint64_t *weights;
	GxBuffer heap;
} Side;

typedef struct Dijkstra
{
	GxAlgorithmTask *task;
	Side sides[2];
	uint32_t *pages; /* 1 more than the number of each in places; 0 if it has no label */
	GxBuffer places; /* likewise, of each vertex's label */
	GxBuffer labels;
	uint32_t settled; /* by either side */
	uint64_t best;	  /* of the whole paths seen, if there is a backward side */

	const GxLandmarkCosts *landmarks; /* by vertex; may be NULL */
	uint32_t source;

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

static inline uint32_t
find_label(Dijkstra *search, uint32_t vertex)
{
	const size_t page_size = PAGE_VERTICES * sizeof(uint32_t);
	uint32_t *page = &search->pages[vertex / PAGE_VERTICES];
	uint32_t *place;

	if (*page == 0)
	{
		memset(gx_buffer_extend(&search->places, page_size), 0, page_size);
		*page = (uint32_t) (search->places.sink.size / page_size);
	}
	place = (uint32_t *) (search->places.bytes + (*page - 1) * page_size) + vertex % PAGE_VERTICES;
	if (*place == 0)
	{
		*(Label *) gx_buffer_extend(&search->labels, sizeof(Label)) =
			(Label){{GX_NO_MEASURE, GX_NO_MEASURE}, vertex, .slot = UNSETTLED};
		*place = count_labels(search);
	}
	return *place - 1;
}

static inline bool
is_better(Offer one, Offer other)
{
	return (one.cost < other.cost) | ((one.cost == other.cost) & (one.steps < other.steps));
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
	Offer *heap = (Offer *) gx_buffer_extend(&side->heap, sizeof(Offer)) - place;

	for (; place > 0 && is_better(offer, heap[(place - 1) / HEAP_FAN]);
		 place = (place - 1) / HEAP_FAN)
		heap[place] = heap[(place - 1) / HEAP_FAN];
	heap[place] = offer;
}

static inline Offer
dequeue(Side *side)
{
	Offer *heap = (Offer *) side->heap.bytes;
	size_t count = queued(side) - 1;
	Offer first = heap[0];
	size_t place = 0;

	for (size_t child; (child = place * HEAP_FAN + 1) < count; place = child)
	{
		for (size_t other = child + 1, end = GX_MIN(child + HEAP_FAN, count); other < end; other++)
			child = is_better(heap[other], heap[child]) ? other : child;
		if (!is_better(heap[child], heap[count]))
			break;
		heap[place] = heap[child];
	}
	heap[place] = heap[count];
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
	const GxLandmarkCosts *landmarks = search->landmarks;

	if (landmarks == NULL)
		return label->costs[BACKWARD];
	return gx_cost_after(label->costs[BACKWARD],
						 gx_least_cost(&landmarks[search->source], &landmarks[label->vertex]));
}

static inline bool
exceeds_best(const Dijkstra *search, uint64_t cost)
{
	return cost == GX_NO_MEASURE ||
		   gx_float8_of((int64_t) cost) > gx_float8_of((int64_t) search->best) * SLACK;
}

static void
start_side(Dijkstra *search, int way, GxDirection direction, uint32_t vertex)
{
	Side *side = &search->sides[way];
	uint32_t number = find_label(search, vertex);

	side->lists = gx_task_adjacency(search->task, direction);
	side->weights = gx_task_weights(search->task, direction);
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

/* Relaxes the edges of a vertex that one side has just settled. */
static inline void
relax(Dijkstra *search, int way, Label from)
{
	Side *side = &search->sides[way];
	const uint32_t *offsets = &side->lists->offsets[from.vertex];

	for (uint32_t entry = offsets[0]; entry < offsets[1]; entry++)
	{
		Offer offer = {gx_cost_after(from.costs[way], side->weights[entry]),
					   way == FORWARD ? from.steps + 1 : 0,
					   find_label(search, side->lists->neighbours[entry])};
		Label *to = label_at(search, offer.label);
		Offer held = {to->costs[way], way == FORWARD ? to->steps : 0};

		if (offer.cost == GX_NO_MEASURE || is_better(held, offer))
			continue;
		if (way == FORWARD &&
			(is_better(offer, held) ||
			 gx_task_id_before(search->task, from.vertex, vertex_in_slot(search, to->parent))))
		{
			to->parent = from.slot;
			to->steps = offer.steps;
		}
		if (!is_better(offer, held))
			continue;
		to->costs[way] = offer.cost;
		search->best = GX_MIN(search->best, gx_cost_after(to->costs[FORWARD], to->costs[BACKWARD]));
		if (way == BACKWARD)
			offer.cost = backward_key(search, to);
		enqueue(side, offer);
	}
	search->settled++;
}

/* Whether the backward side shows that no cheapest path to the target passes a vertex. */
static inline bool
is_off_course(const Dijkstra *search, const Label *label)
{
	uint64_t rest = label->costs[BACKWARD];

	if (search->landmarks == NULL)
		rest = GX_MIN(rest, radius_of(&search->sides[BACKWARD]));
	return exceeds_best(search, gx_cost_after(label->costs[FORWARD], rest));
}

static void
settle_forward(Dijkstra *search)
{
	const GxVertexList *targets = &search->task->targets;
	Label *label = label_at(search, dequeue(&search->sides[FORWARD]).label);
	uint32_t place;

	if (label->slot != UNSETTLED ||
		(search->sides[BACKWARD].lists != NULL && is_off_course(search, label)))
		return;
	label->slot = gx_routes_add(&search->task->routes, label->vertex, label->parent);
	*(uint32_t *) gx_buffer_extend(&search->steps, sizeof(uint32_t)) = label->steps;
	*(uint64_t *) gx_buffer_extend(&search->costs, sizeof(uint64_t)) = label->costs[FORWARD];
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
	return algorithm->best > 0 && algorithm->best <= task->routes.count &&
		   algorithm->order == GX_FIELD_MEASURE &&
		   (algorithm->flags & GX_ALGORITHM_DESCENDING) == 0 &&
		   radius_of(&search->sides[FORWARD]) >
			   ((const uint64_t *) search->costs.bytes)[algorithm->best - 1];
}

static bool
is_too_dense(const Dijkstra *search)
{
	uint64_t allowed = gx_graph_tuning.serial_vertices;

	return count_labels(search) > allowed + (uint64_t) MET_PER_SETTLED * search->settled ||
		   queued(&search->sides[FORWARD]) > allowed * QUEUE_GROWTH;
}

static bool
is_backward_turn(const Dijkstra *search)
{
	const Side *sides = search->sides;

	if (search->landmarks != NULL)
		return !exceeds_best(search, radius_of(&sides[BACKWARD]));
	return queued(&sides[BACKWARD]) < queued(&sides[FORWARD]) &&
		   gx_cost_after(radius_of(&sides[FORWARD]), radius_of(&sides[BACKWARD])) < search->best;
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

bool
gx_search_dijkstra(GxAlgorithmTask *task, uint32_t source, GxResults *results)
{
	Dijkstra search = {task, .best = GX_NO_MEASURE, .source = source};
	GxBuffer *buffers[] = {&search.sides[0].heap, &search.sides[1].heap, &search.labels,
						   &search.steps,		  &search.costs,		 &search.chosen};
	bool finished;

	for (size_t i = 0; i < sizeof(buffers) / sizeof(*buffers); i++)
		gx_buffer_init(buffers[i]);
	gx_buffer_init(&search.places);
	search.pages = GX_NEW_ZERO(uint32_t, GX_CEIL_DIV(task->csr->vertices.count, PAGE_VERTICES));
	start_side(&search, FORWARD, task->forward, source);
	if (task->targets.count == 1)
	{
		search.landmarks = gx_landmarks(task);
		start_side(&search, BACKWARD, task->backward, task->targets.vertices[0]);
	}
	finished = settle_all(&search);
	if (finished && task->targets.count == 1 && search.landmarks == NULL)
		gx_atomic_add_wide(gx_landmark_account(task), search.settled);
	gx_free(search.places.bytes);
	gx_free(search.labels.bytes);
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
