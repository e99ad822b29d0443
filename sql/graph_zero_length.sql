-- Paths that may have no edges. test/t/graph_oracle.pl compares many more with self-joins.
CREATE SCHEMA graph_zero_length;
SET search_path = graph_zero_length, public;
SET client_min_messages = warning;

CREATE TABLE belongs (member text, team text);
INSERT INTO belongs VALUES ('zoe', 'ops'), ('ops', 'all');
CREATE INDEX ON belongs USING gpu_graph (member, team);
CREATE TABLE people (id text);
INSERT INTO people VALUES ('ann');
CREATE INDEX ON people USING gpu_graph (id);

-- The start is among the ends in every mode, also if no row has it.
SELECT mode, who, string_agg(t, ' ' ORDER BY t), gpu_count('belongs', '(u)-[*0..]->(t)', NULL, mode, false, bind)
FROM unnest('{embeddings,subgraphs,homomorphisms}'::text[]) mode, unnest('{zoe,bob}'::text[]) who,
	jsonb_build_object('u', who) bind,
	gpu_match('belongs', '(u)-[*0..]->(t)', mode => mode, bind => bind) AS m(t text)
GROUP BY mode, who, bind ORDER BY 1, 2;
SELECT gpu_count('belongs', '(u)-[*0]->(t)'), gpu_count('belongs', '(u)-[*0]->()-[*0]->(t)') AS chain;

-- A table of vertices decides which ids there are, and WHERE never adds one.
SELECT * FROM gpu_match('belongs', '(u)-[*0..]->(t)', 'people', bind => '{"u": ["ann", "bob"]}') AS m(t text);
SELECT * FROM gpu_match('belongs', '(u)-[*0..]->(t)', bind => '{"u": ["ann", "bob"]}') AS m(u text, t text)
WHERE t IN ('bob', 'cy');

-- Other vertices stay distinct: x is neither u nor t.
SELECT * FROM gpu_match('belongs', '(u)-[*0..]->(t), (x)-(t)', bind => '{"u": "ops"}') AS m(t text, x text)
ORDER BY 1, 2;

-- A class is given once, by its smallest tuple, also where a symmetry exchanges equal ids.
SELECT * FROM gpu_match('belongs', '(a)-[*0..1]-(b)', mode => 'subgraphs') AS m(a text, b text) ORDER BY 1, 2;
SELECT gpu_count('belongs', '(r)' || repeat(', (r)-[*0..1]->()', 12), mode => 'subgraphs') AS two_of_13_and_one;
CREATE INDEX sides ON belongs USING gpu_graph (member, team) WITH (bipartite = true);
SELECT gpu_count('sides', '(a)-[*0..1]-(b)'), gpu_count('sides', '(a)-[*0..1]->(b)', mode => 'subgraphs');
SELECT gpu_count('sides', '(a)-[*0..1]-(b)', mode => 'subgraphs');

DROP SCHEMA graph_zero_length CASCADE;
