-- Hybrid search under row security, on 20,000 generated articles of 20 tenants:
-- psql -f knowledge_base.sql [-v tenant=3]
\set ON_ERROR_STOP on
\if :{?tenant} \else \set tenant 7 \endif
CREATE EXTENSION IF NOT EXISTS gpu_index;
BEGIN;

-- Stands in for a model: each element counts the words of one topic, so synonyms lie together.
CREATE FUNCTION embed(body text) RETURNS real[] IMMUTABLE
    RETURN ARRAY(SELECT 0.1 + regexp_count(body, topic) FROM unnest(ARRAY[
        'password|login|sign-in', 'invoice|bill|receipt', 'backup|snapshot|archive',
        'reset|recover|restore', 'export|download|print', 'delete|remove|cancel']) topic);

CREATE TABLE articles AS
SELECT id, tenant, body, embed(body) AS embedding
FROM generate_series(1, 20000) id, abs(hashint4(-id) % 20) tenant, format('How to %s a %s (note %s)',
     ('{reset,recover,restore,export,download,print,delete,remove,cancel}'::text[])[1 + id % 9],
     ('{password,login,sign-in,invoice,bill,receipt,backup,snapshot,archive}'::text[])[1 + id / 9 % 9],
     id) body;
ALTER TABLE articles ADD PRIMARY KEY (id);

-- The policy's column is a key column, so the policy runs inside each search.
CREATE INDEX ON articles USING gpu (body, embedding gpu_cosine_ops, tenant) INCLUDE (id);
ANALYZE articles;
ALTER TABLE articles ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON articles USING (tenant = current_setting('app.tenant')::int);
CREATE ROLE knowledge_reader;
GRANT SELECT ON articles TO knowledge_reader;

-- An application does this in each transaction.
SET LOCAL ROLE knowledge_reader;
SET LOCAL app.tenant = :'tenant';

\set question 'How do I reset my password?'
\echo The best by words and the best by meaning, merged by reciprocal rank fusion
WITH by_words AS (
    SELECT id, body <#> gpu_any(:'question') AS key FROM articles
    WHERE body @@@ gpu_any(:'question') ORDER BY key, id LIMIT 50
), by_meaning AS (
    SELECT id, gpu_cosine_distance(embedding, embed(:'question')) AS key FROM articles
    ORDER BY key, id LIMIT 50
), ranks AS (
    SELECT id, rank() OVER (ORDER BY key) FROM by_words
    UNION ALL
    SELECT id, rank() OVER (ORDER BY key) FROM by_meaning
)
SELECT id, tenant, round(sum(1.0 / (60 + rank)), 4) AS score, gpu_highlight(body, gpu_any(:'question'))
FROM ranks JOIN articles USING (id)
GROUP BY id, tenant, body ORDER BY score DESC, id LIMIT 5;

ROLLBACK;
