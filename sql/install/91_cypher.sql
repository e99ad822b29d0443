
CREATE FUNCTION gpu_cypher_paths(
	steps text,
	search text,
	options integer,
	edge anycompatible,
	start anyelement,
	goal anyelement,
	fewest integer,
	most integer,
	OUT far anyelement,
	OUT ids anyarray,
	OUT tids tid[],
	OUT keys text[],
	OUT edges anycompatiblearray
) RETURNS SETOF record
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION
	gpu_cypher_paths(text, text, integer, anycompatible, anyelement, anyelement, integer, integer)
	IS 'internal: lists the paths of a variable-length edge in mode cypher';
