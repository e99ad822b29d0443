
-- Match counts, and signatures that turn nearness into matches.

CREATE FUNCTION gpu_position_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_position_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE OPERATOR CLASS gpu_position_ops FOR TYPE anyarray USING gpu AS
	FUNCTION 1 gpu_position_class(internal);

CREATE TYPE gpu_probe AS (
	query_no integer, dim integer, lo double precision, hi double precision, weight real
);

CREATE FUNCTION gpu_similar(index regclass, probes gpu_probe[], k integer, filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, score real)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED SUPPORT gpu_batch_support;

CREATE FUNCTION gpu_probes(point double precision[], radius double precision DEFAULT 0,
		query_no integer DEFAULT 1, weight real DEFAULT 1)
	RETURNS gpu_probe[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_probes_covering(index regclass, point double precision[],
		selectivity double precision, query_no integer DEFAULT 1, weight real DEFAULT 1)
	RETURNS gpu_probe[] AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

CREATE FUNCTION gpu_lsh_euclidean(vector real[], width double precision, hashes integer DEFAULT 64,
		seed integer DEFAULT 0)
	RETURNS integer[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION gpu_lsh_cosine(vector real[], hashes integer DEFAULT 64, bits integer DEFAULT 4,
		seed integer DEFAULT 0)
	RETURNS integer[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION gpu_euclidean_distance(real[], real[]) RETURNS double precision
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE FUNCTION gpu_cosine_distance(real[], real[]) RETURNS double precision
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE FUNCTION gpu_minhash(elements anyarray, hashes integer DEFAULT 64, seed integer DEFAULT 0)
	RETURNS integer[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION gpu_bands(signature integer[], size integer DEFAULT 4)
	RETURNS bigint[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE FUNCTION gpu_shingles(document text, words integer DEFAULT 3,
		config regconfig DEFAULT 'pg_catalog.simple')
	RETURNS text[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;

COMMENT ON FUNCTION gpu_position_class IS 'support function of gpu_position_ops';
COMMENT ON TYPE gpu_probe IS 'a weighted range of one dimension, in one query of gpu_similar';
COMMENT ON FUNCTION gpu_similar IS
	'for each query, the k rows with the highest summed weight of satisfied probes';
COMMENT ON FUNCTION gpu_probes IS 'a probe for each coordinate of a point, within a radius';
COMMENT ON FUNCTION gpu_probes_covering IS
	'a probe for each coordinate of a point, wide enough to cover that share of the rows';
COMMENT ON FUNCTION gpu_lsh_euclidean IS 'a signature on which near vectors mostly agree';
COMMENT ON FUNCTION gpu_lsh_cosine IS 'a signature on which vectors at a small angle mostly agree';
COMMENT ON FUNCTION gpu_euclidean_distance IS 'the distance between two vectors';
COMMENT ON FUNCTION gpu_cosine_distance IS 'one less the cosine of the angle between two vectors';
COMMENT ON FUNCTION gpu_minhash IS 'a signature on which sets agree as often as their Jaccard index';
COMMENT ON FUNCTION gpu_bands IS 'a hash of each group of so many positions of a signature';
COMMENT ON FUNCTION gpu_shingles IS 'every run of so many words of a document';
