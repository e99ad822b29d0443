-- gpu_postings and gpu_posting_tids.
CREATE SCHEMA inverted_postings;
SET search_path = inverted_postings, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql

CREATE TABLE pets (id int, body text, note text) WITH (autovacuum_enabled = off);
INSERT INTO pets VALUES (30, 'cats and a cat'), (10, 'dogs chase cats'), (NULL, 'a lost cat'),
	(-5, 'cat-like dog'), (20, NULL);
CREATE INDEX pets_body ON pets USING gpu (body) INCLUDE (id);
SELECT * FROM gpu_postings('pets_body',
	ARRAY['Cats', 'dog', 'the', 'yak', NULL, '', 'cat', 'cat-like', 'dogs cats', 'cat!']);
SELECT * FROM gpu_postings('pets_body', '{}');

-- The rows are the same where the function runs to its end, and where it is rescanned or cut short.
SELECT gpu_postings('pets_body', '{dog,cat}');
SELECT word, p.ids FROM unnest('{dog,yak}'::text[]) word,
	LATERAL (SELECT ids FROM gpu_postings('pets_body', ARRAY[word, 'cat']) LIMIT 1) p;

-- The transaction's own changes count, and ctids are those of the visible versions.
BEGIN;
UPDATE pets SET note = 'moved within its page' WHERE id = 10;
DELETE FROM pets WHERE id = 30;
INSERT INTO pets VALUES (1, 'cat');
SELECT * FROM gpu_postings('pets_body', '{cat}');
SELECT * FROM gpu_posting_tids('pets_body', '{cat,dogs cats,yak}');
ROLLBACK;

-- A call counts as a scan of the index.
BEGIN;
SELECT pg_stat_get_xact_numscans('pets_body'::regclass) AS scans \gset
SELECT count(*) FROM gpu_postings('pets_body', '{cat,dog}');
SELECT pg_stat_get_xact_numscans('pets_body'::regclass) - :scans AS scans;
COMMIT;

-- Keys are verbatim in tsvectors and arrays.
CREATE TABLE keyed (id int8, vector tsvector, names text[], numbers int[]);
INSERT INTO keyed VALUES (2, 'Cats:1,5 the', '{Cats,"two words","",Cats}', '{7,-1}'),
	(1, 'cat the', '{cat,NULL,""}', '{0,7}');
CREATE INDEX keyed_vector ON keyed USING gpu (vector) INCLUDE (id);
CREATE INDEX keyed_names ON keyed USING gpu (names) INCLUDE (id);
CREATE INDEX keyed_numbers ON keyed USING gpu (id, numbers);
SELECT * FROM gpu_postings('keyed_vector', '{Cats,cats,the}');
SELECT * FROM gpu_postings('keyed_names', '{Cats,two words,two,""}');
SELECT * FROM gpu_posting_tids('keyed_numbers', '{7,0,-1,8}');

-- The first column with terms is read unless another is named.
CREATE INDEX keyed_both ON keyed USING gpu (id, vector, names) INCLUDE (id);
SELECT * FROM gpu_postings('keyed_both', '{the}');
SELECT * FROM gpu_postings('keyed_both', '{the,cat}', 'names');
SELECT * FROM gpu_postings('keyed_both', '{1}', 'id');
SELECT * FROM gpu_postings('keyed_both', '{1}', 'numbers');

CREATE INDEX keyed_id ON keyed USING gpu (id);
CREATE INDEX keyed_btree ON keyed (id);
SELECT * FROM gpu_postings('keyed_numbers', '{7}');
SELECT * FROM gpu_posting_tids('keyed_numbers', '{seven}');
SELECT * FROM gpu_posting_tids('keyed_id', '{1}');
SELECT * FROM gpu_postings('keyed_btree', '{1}');
SELECT * FROM gpu_postings('keyed', '{1}');

-- Random rows in partitions, against to_tsvector, before and after VACUUM.
SELECT setseed(0.5);
CREATE TABLE docs (id int, body text) PARTITION BY HASH (id);
CREATE INDEX docs_body ON docs USING gpu (body) INCLUDE (id) WITH (config = simple);
SELECT * FROM gpu_postings('docs_body', '{w1,w1 w2}');
CREATE TABLE docs_0 PARTITION OF docs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE docs_1 PARTITION OF docs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SET gpu_index.pending_limit = '8kB';
CREATE TABLE words AS SELECT array_agg('w' || n * n / 900) AS words FROM generate_series(1, 600) n;
INSERT INTO docs SELECT n * 7919 % 3001, splice(words, 12, ' ') FROM generate_series(1, 3000) n, words;
UPDATE docs SET body = body || ' w1' WHERE id % 5 = 0;
DELETE FROM docs WHERE id % 7 = 0;

CREATE VIEW trial AS
SELECT count(*) AS lists,
	count(*) FILTER (WHERE (p.ids, p.freqs) IS DISTINCT FROM (e.ids, e.freqs)) AS wrong
FROM (SELECT lexeme AS term, array_agg(id::int8 ORDER BY id) AS ids,
			 array_agg(cardinality(positions) ORDER BY id) AS freqs
	  FROM docs, unnest(to_tsvector('simple', body)) GROUP BY 1) e
	FULL JOIN gpu_postings('docs_body', ARRAY(SELECT DISTINCT unnest(words) FROM words)) p USING (term);
TABLE trial;
VACUUM docs;
TABLE trial;
SELECT count(*) FILTER (WHERE ctids <> ARRAY(SELECT ctid FROM docs_0 WHERE body ~ (term || '\M')
											 ORDER BY 1)) AS wrong
FROM gpu_posting_tids('docs_0_body_id_idx', '{w0,w1,w50,w400}');

-- More postings than one request returns.
SELECT count(*), sum(cardinality(ids)) = 5000 * (SELECT count(*) FROM docs WHERE body ~ 'w0') AS whole
FROM gpu_postings('docs_body', array_fill('w0'::text, '{5000}'));

-- A partition may bring an index with another configuration.
CREATE TABLE mixed (id int, body text) PARTITION BY LIST (id);
CREATE TABLE mixed_rest (LIKE mixed);
CREATE INDEX mixed_rest_body ON mixed_rest USING gpu (body) WITH (config = simple);
CREATE INDEX mixed_body ON mixed USING gpu (body);
ALTER TABLE mixed ATTACH PARTITION mixed_rest DEFAULT;
SELECT * FROM gpu_posting_tids('mixed_body', '{cats}');

DROP SCHEMA inverted_postings CASCADE;
