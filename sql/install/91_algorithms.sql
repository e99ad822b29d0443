
-- Algorithms over a whole graph. Each has a twin that takes the graph by name.

CREATE FUNCTION gpu_algorithm_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpu_algorithm_support(internal)
	IS 'planner support for gpu_components, gpu_pagerank and gpu_shortest_paths';

CREATE FUNCTION gpu_components(
	graph regclass
) RETURNS SETOF record
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000
	SUPPORT gpu_algorithm_support;
COMMENT ON FUNCTION gpu_components(regclass)
	IS 'each vertex of a graph as id, and the smallest id that it is connected to as component';

CREATE FUNCTION gpu_components(
	graph gpu_relation
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE C STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_components(gpu_relation)
	IS 'gpu_components, by name';

CREATE FUNCTION gpu_pagerank(
	graph regclass,
	damping float8 DEFAULT 0.85,
	iterations integer DEFAULT 20,
	seeds jsonb DEFAULT NULL,
	direction text DEFAULT 'out'
) RETURNS SETOF record
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000
	SUPPORT gpu_algorithm_support;
COMMENT ON FUNCTION gpu_pagerank(regclass, float8, integer, jsonb, text)
	IS 'each vertex of a graph as id, and its PageRank as rank';

CREATE FUNCTION gpu_pagerank(
	graph gpu_relation,
	damping float8 DEFAULT 0.85,
	iterations integer DEFAULT 20,
	seeds jsonb DEFAULT NULL,
	direction text DEFAULT 'out'
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE C STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_pagerank(gpu_relation, float8, integer, jsonb, text)
	IS 'gpu_pagerank, by name';

CREATE FUNCTION gpu_shortest_paths(
	graph regclass,
	source bigint,
	targets bigint[] DEFAULT NULL,
	weight text DEFAULT NULL,
	direction text DEFAULT 'out',
	max_steps integer DEFAULT NULL,
	labels text[] DEFAULT NULL
) RETURNS TABLE (id bigint, steps integer, cost float8, path bigint[])
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000
	SUPPORT gpu_algorithm_support;
COMMENT ON FUNCTION gpu_shortest_paths(regclass, bigint, bigint[], text, text, integer, text[])
	IS 'the shortest path from a vertex of a graph to each target, or to each vertex that it reaches';

CREATE FUNCTION gpu_shortest_paths(
	graph gpu_relation,
	source bigint,
	targets bigint[] DEFAULT NULL,
	weight text DEFAULT NULL,
	direction text DEFAULT 'out',
	max_steps integer DEFAULT NULL,
	labels text[] DEFAULT NULL
) RETURNS TABLE (id bigint, steps integer, cost float8, path bigint[])
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE C STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_shortest_paths(gpu_relation, bigint, bigint[], text, text, integer, text[])
	IS 'gpu_shortest_paths, by name';

CREATE FUNCTION gpu_shortest_paths(
	graph regclass,
	source text,
	targets text[] DEFAULT NULL,
	weight text DEFAULT NULL,
	direction text DEFAULT 'out',
	max_steps integer DEFAULT NULL,
	labels text[] DEFAULT NULL
) RETURNS TABLE (id text, steps integer, cost float8, path text[])
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000
	SUPPORT gpu_algorithm_support;
COMMENT ON FUNCTION gpu_shortest_paths(regclass, text, text[], text, text, integer, text[])
	IS 'the shortest path from a vertex of a graph to each target, or to each vertex that it reaches';

CREATE FUNCTION gpu_shortest_paths(
	graph gpu_relation,
	source text,
	targets text[] DEFAULT NULL,
	weight text DEFAULT NULL,
	direction text DEFAULT 'out',
	max_steps integer DEFAULT NULL,
	labels text[] DEFAULT NULL
) RETURNS TABLE (id text, steps integer, cost float8, path text[])
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE C STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_shortest_paths(gpu_relation, text, text[], text, text, integer, text[])
	IS 'gpu_shortest_paths, by name';

CREATE FUNCTION gpu_shortest_paths(
	graph regclass,
	source uuid,
	targets uuid[] DEFAULT NULL,
	weight text DEFAULT NULL,
	direction text DEFAULT 'out',
	max_steps integer DEFAULT NULL,
	labels text[] DEFAULT NULL
) RETURNS TABLE (id uuid, steps integer, cost float8, path uuid[])
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000
	SUPPORT gpu_algorithm_support;
COMMENT ON FUNCTION gpu_shortest_paths(regclass, uuid, uuid[], text, text, integer, text[])
	IS 'the shortest path from a vertex of a graph to each target, or to each vertex that it reaches';

CREATE FUNCTION gpu_shortest_paths(
	graph gpu_relation,
	source uuid,
	targets uuid[] DEFAULT NULL,
	weight text DEFAULT NULL,
	direction text DEFAULT 'out',
	max_steps integer DEFAULT NULL,
	labels text[] DEFAULT NULL
) RETURNS TABLE (id uuid, steps integer, cost float8, path uuid[])
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE C STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_shortest_paths(gpu_relation, uuid, uuid[], text, text, integer, text[])
	IS 'gpu_shortest_paths, by name';
