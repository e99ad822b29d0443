\echo Use "CREATE EXTENSION gpu_index_vector" to load this file. \quit

-- The classes have the names of pgvector's own. Functions 3 to 5 are the distances that an index
-- can order by; a class's name says which of them gpu_nearest and gpu_prewarm take.

CREATE FUNCTION gpu_vector_l2_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_vector_l2_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_vector_l2_class IS 'support function of vector_l2_ops';
CREATE OPERATOR CLASS vector_l2_ops DEFAULT FOR TYPE vector USING gpu AS
	FUNCTION 1 gpu_vector_l2_class(internal),
	FUNCTION 3 l2_distance(vector, vector),
	FUNCTION 4 vector_negative_inner_product(vector, vector),
	FUNCTION 5 cosine_distance(vector, vector);

CREATE FUNCTION gpu_vector_ip_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_vector_ip_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_vector_ip_class IS 'support function of vector_ip_ops';
CREATE OPERATOR CLASS vector_ip_ops FOR TYPE vector USING gpu AS
	FUNCTION 1 gpu_vector_ip_class(internal),
	FUNCTION 3 l2_distance(vector, vector),
	FUNCTION 4 vector_negative_inner_product(vector, vector),
	FUNCTION 5 cosine_distance(vector, vector);

CREATE FUNCTION gpu_vector_cosine_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_vector_cosine_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_vector_cosine_class IS 'support function of vector_cosine_ops';
CREATE OPERATOR CLASS vector_cosine_ops FOR TYPE vector USING gpu AS
	FUNCTION 1 gpu_vector_cosine_class(internal),
	FUNCTION 3 l2_distance(vector, vector),
	FUNCTION 4 vector_negative_inner_product(vector, vector),
	FUNCTION 5 cosine_distance(vector, vector);

CREATE FUNCTION gpu_halfvec_l2_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_halfvec_l2_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_halfvec_l2_class IS 'support function of halfvec_l2_ops';
CREATE OPERATOR CLASS halfvec_l2_ops DEFAULT FOR TYPE halfvec USING gpu AS
	FUNCTION 1 gpu_halfvec_l2_class(internal),
	FUNCTION 3 l2_distance(halfvec, halfvec),
	FUNCTION 4 halfvec_negative_inner_product(halfvec, halfvec),
	FUNCTION 5 cosine_distance(halfvec, halfvec);

CREATE FUNCTION gpu_halfvec_ip_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_halfvec_ip_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_halfvec_ip_class IS 'support function of halfvec_ip_ops';
CREATE OPERATOR CLASS halfvec_ip_ops FOR TYPE halfvec USING gpu AS
	FUNCTION 1 gpu_halfvec_ip_class(internal),
	FUNCTION 3 l2_distance(halfvec, halfvec),
	FUNCTION 4 halfvec_negative_inner_product(halfvec, halfvec),
	FUNCTION 5 cosine_distance(halfvec, halfvec);

CREATE FUNCTION gpu_halfvec_cosine_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_halfvec_cosine_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_halfvec_cosine_class IS 'support function of halfvec_cosine_ops';
CREATE OPERATOR CLASS halfvec_cosine_ops FOR TYPE halfvec USING gpu AS
	FUNCTION 1 gpu_halfvec_cosine_class(internal),
	FUNCTION 3 l2_distance(halfvec, halfvec),
	FUNCTION 4 halfvec_negative_inner_product(halfvec, halfvec),
	FUNCTION 5 cosine_distance(halfvec, halfvec);

CREATE FUNCTION gpu_sparsevec_ip_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_sparsevec_ip_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION gpu_sparsevec_ip_class IS 'support function of sparsevec_ip_ops';
CREATE OPERATOR CLASS sparsevec_ip_ops DEFAULT FOR TYPE sparsevec USING gpu AS
	FUNCTION 1 gpu_sparsevec_ip_class(internal),
	FUNCTION 4 sparsevec_negative_inner_product(sparsevec, sparsevec);
