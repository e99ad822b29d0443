# A custom scan under FOR UPDATE or UPDATE rechecks and rescores a row that was changed while it waited.

setup
{
	CREATE TABLE docs (id int, body text, claimed boolean);
	INSERT INTO docs SELECT n, 'cat' || repeat(' filler', n), false FROM generate_series(1, 200) n;
	UPDATE docs SET body = 'cat first' WHERE id = 1;
	CREATE INDEX ON docs USING gpu (body, claimed) INCLUDE (id);
	ANALYZE docs;
}

teardown
{
	DROP TABLE docs;
}

session writer
setup { BEGIN; }
step reword { UPDATE docs SET body = 'dog' WHERE id = 1; }
step claim { UPDATE docs SET claimed = true WHERE id = 1; }
step lengthen { UPDATE docs SET body = 'cat' || repeat(' filler', 3) WHERE id = 1; }
step extend { UPDATE docs SET body = body || ' again' WHERE id = 1; }
step commit { COMMIT; }

session reader
step explain
{
	EXPLAIN (COSTS OFF) SELECT id FROM docs WHERE body @@@ 'cat' AND NOT claimed
	ORDER BY body <#> 'cat' LIMIT 3 FOR UPDATE;
}
step lock
{
	SELECT id, rank() OVER (ORDER BY score) FROM (
		SELECT id, body <#> 'cat' AS score FROM docs WHERE body @@@ 'cat' AND NOT claimed
		ORDER BY 2 LIMIT 3 FOR UPDATE) locked ORDER BY id;
}
step boosted
{
	SELECT id, rank() OVER (ORDER BY score) FROM (
		SELECT id, (body <#> 'cat') / (1 + abs(id - 2)) AS score FROM docs
		WHERE body @@@ 'cat' AND claimed::text <> body AND body NOT LIKE '%again'
		ORDER BY 2 LIMIT 3 FOR UPDATE) locked ORDER BY id;
}
step explain_boosted
{
	EXPLAIN (COSTS OFF) SELECT id FROM docs WHERE body @@@ 'cat' AND claimed::text <> body AND body NOT LIKE '%again'
	ORDER BY (body <#> 'cat') / (1 + abs(id - 2)) LIMIT 3 FOR UPDATE;
}
step update { UPDATE docs SET claimed = true WHERE body @@@ 'first' RETURNING id, body; }
step skip
{
	SELECT id FROM docs WHERE body @@@ 'cat' ORDER BY body <#> 'cat' LIMIT 3 FOR UPDATE SKIP LOCKED;
}

permutation explain reword lock commit
permutation claim lock commit
permutation lengthen lock commit
permutation explain_boosted lengthen boosted commit
permutation extend boosted commit
permutation reword boosted commit
permutation claim skip commit
permutation reword update commit
permutation extend update commit
