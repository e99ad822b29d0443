
-- Graphs: the gpu_graph access method, gpu_match and gpu_count

CREATE FUNCTION gpu_graph_handler(internal) RETURNS index_am_handler
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION gpu_graph_handler(internal) IS 'handler of the gpu_graph access method';

CREATE ACCESS METHOD gpu_graph TYPE INDEX HANDLER gpu_graph_handler;
COMMENT ON ACCESS METHOD gpu_graph IS 'graph index for pattern matching';

CREATE OPERATOR CLASS gpu_graph_int2_ops DEFAULT FOR TYPE pg_catalog.int2 USING gpu_graph
	AS STORAGE pg_catalog.int2;
CREATE OPERATOR CLASS gpu_graph_int4_ops DEFAULT FOR TYPE pg_catalog.int4 USING gpu_graph
	AS STORAGE pg_catalog.int4;
CREATE OPERATOR CLASS gpu_graph_int8_ops DEFAULT FOR TYPE pg_catalog.int8 USING gpu_graph
	AS STORAGE pg_catalog.int8;
CREATE OPERATOR CLASS gpu_graph_text_ops DEFAULT FOR TYPE pg_catalog.text USING gpu_graph
	AS STORAGE pg_catalog.text;
CREATE OPERATOR CLASS gpu_graph_uuid_ops DEFAULT FOR TYPE pg_catalog.uuid USING gpu_graph
	AS STORAGE pg_catalog.uuid;

CREATE FUNCTION gpu_match_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpu_match_support(internal) IS 'planner support for gpu_match and gpu_count';

CREATE FUNCTION gpu_match(
	graph pg_catalog.regclass,
	pattern pg_catalog.text,
	vertices pg_catalog.regclass DEFAULT NULL,
	mode pg_catalog.text DEFAULT 'embeddings',
	induced boolean DEFAULT false,
	bind pg_catalog.jsonb DEFAULT NULL
) RETURNS SETOF pg_catalog.record
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 SUPPORT gpu_match_support;
COMMENT ON FUNCTION gpu_match IS
	'the matches of a Cypher-style pattern in a gpu_graph index, with columns named after its vertices';

CREATE FUNCTION gpu_count(
	graph pg_catalog.regclass,
	pattern pg_catalog.text,
	vertices pg_catalog.regclass DEFAULT NULL,
	mode pg_catalog.text DEFAULT 'embeddings',
	induced boolean DEFAULT false,
	bind pg_catalog.jsonb DEFAULT NULL
) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 SUPPORT gpu_match_support;
COMMENT ON FUNCTION gpu_count IS 'the number of matches of a Cypher-style pattern in a gpu_graph index';
