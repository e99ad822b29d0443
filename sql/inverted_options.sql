-- Index options, and the tie between an index and its text search configuration.
CREATE SCHEMA inverted_options;
CREATE SCHEMA inverted_options_other;
SET search_path = inverted_options, public;
SET enable_seqscan = off;

CREATE TABLE docs (id bigint, code uuid, body text);
INSERT INTO docs VALUES (1, NULL, 'the horses'), (2, NULL, 'a horse');

CREATE INDEX ON docs USING gpu (body) WITH (config = 'klingon');
CREATE INDEX ON docs USING gpu (body) WITH (config = 'nowhere.english');
CREATE INDEX ON docs USING gpu (body) WITH (k1 = -1);
CREATE INDEX ON docs USING gpu (body) WITH (b = 1.5);
CREATE INDEX ON docs USING gpu (body) WITH (fillfactor = 50);
CREATE INDEX ON docs USING gpu (body) INCLUDE (id, id);
CREATE UNIQUE INDEX ON docs USING gpu (body);

CREATE INDEX docs_body ON docs USING gpu (body) WITH (config = simple);
SELECT id FROM docs WHERE body @@@ 'the horses';
ALTER INDEX docs_body SET (k1 = 2, b = 0.5);
ALTER INDEX docs_body SET (config = 'pg_catalog.simple');
ALTER INDEX docs_body SET (config = 'english');
ALTER INDEX docs_body RESET (config);
DROP INDEX docs_body;

-- The name does not depend on search_path.
CREATE TEXT SEARCH CONFIGURATION inverted_options_other.verbatim (COPY = simple);
CREATE INDEX docs_body ON docs USING gpu (body) WITH (config = 'verbatim');
SELECT id FROM docs WHERE body @@@ 'horse';

-- The index stays with its configuration.
CREATE TEXT SEARCH CONFIGURATION verbatim (COPY = english);
REINDEX INDEX docs_body;
SELECT id FROM docs WHERE body @@@ 'horse';
CREATE INDEX ON docs USING gpu (body) WITH (config = 'verbatim');
DROP TEXT SEARCH CONFIGURATION verbatim;
DROP TEXT SEARCH CONFIGURATION inverted_options_other.verbatim;
ALTER TEXT SEARCH CONFIGURATION inverted_options_other.verbatim RENAME TO "As Typed";
INSERT INTO docs VALUES (3, NULL, 'more horses');
SELECT id FROM docs WHERE body @@@ 'horses' ORDER BY id;
ALTER INDEX docs_body SET (config = 'inverted_options_other."As Typed"');
REINDEX INDEX CONCURRENTLY docs_body;
SELECT id FROM docs WHERE body @@@ 'horses' ORDER BY id;
DROP TEXT SEARCH CONFIGURATION inverted_options_other."As Typed" CASCADE;

-- So does an index with a predicate, and one whose predicate names another configuration.
CREATE TEXT SEARCH CONFIGURATION stems (COPY = english);
CREATE INDEX docs_stems ON docs USING gpu (body) INCLUDE (id) WITH (config = stems) WHERE id > 0;
CREATE INDEX docs_plain ON docs USING gpu (body) INCLUDE (id) WITH (config = simple)
	WHERE to_tsvector('stems', body) @@ 'hors';
ALTER TEXT SEARCH CONFIGURATION stems RENAME TO old_stems;
CREATE TEXT SEARCH CONFIGURATION stems (COPY = simple);
REINDEX TABLE docs;
SELECT ids FROM gpu_postings('docs_stems', '{horses}');
SELECT ids FROM gpu_postings('docs_plain', '{horses}');

SET client_min_messages = warning;
DROP SCHEMA inverted_options, inverted_options_other CASCADE;
