# Indexes on pgvector's types, against sequential scans: the same rows, with the same bits in their
# distances, and the same errors.
use strict;
use warnings;

use GpuIndex::Test qw(new_node seed);
use Test::More;

my $node = new_node('vectors', conf => "autovacuum = off\njit = off\nclient_min_messages = warning");

sub sql { return $node->safe_psql('postgres', shift) }

sub error_of
{
	my (undef, undef, $errors) = $node->psql('postgres', "\\set VERBOSITY verbose\n$_[0]");
	return $errors =~ /ERROR:  (.*)/ ? $1 : 'none';
}

plan skip_all => 'pgvector is not installed'
  if !sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'});

sql('CREATE EXTENSION gpu_index_vector CASCADE; SELECT setseed(1.0 / ' . seed() . ');' . <<'SQL');
-- Most vectors lie around a common point. Some nearly tie, repeat, or are zero, tiny or huge.
CREATE FUNCTION draw(n int) RETURNS real[] LANGUAGE sql AS $$
	SELECT ARRAY(SELECT CASE
		WHEN n % 101 = 1 THEN 0
		WHEN n % 101 = 2 THEN (random() - 0.5) * 1e-30
		WHEN n % 101 = 3 THEN (random() - 0.5) * 3e38
		WHEN n % 101 = 4 THEN d % 3
		WHEN n % 101 < 15 THEN sin(d) + (random() < 0.1)::int * 2e-7
		ELSE cos(d) * 3 + (random() - 0.5) * 8 / d END FROM generate_series(1, 70) d)::real[]
$$;
CREATE FUNCTION half(v real[]) RETURNS halfvec LANGUAGE sql AS $$
	SELECT ARRAY(SELECT least(greatest(x, -65504), 65504) FROM unnest(v) x)::halfvec
$$;
CREATE FUNCTION sparse(v real[]) RETURNS sparsevec LANGUAGE sql AS $$
	SELECT ARRAY(SELECT x * (random() < 0.05)::int FROM unnest(v) x)::real[]::sparsevec
$$;
CREATE TABLE items (id int, tenant int, body text, v vector(70), h halfvec(70), s sparsevec(70));
CREATE PROCEDURE add_items(first int, last int) LANGUAGE sql AS $$
	INSERT INTO items SELECT n, n % 30, 'word' || n % 7, v, half(v), sparse(v)
	FROM generate_series(first, last) n, draw(n) v WHERE n % 101 > 0;
	INSERT INTO items (id, tenant) SELECT n, n % 30 FROM generate_series(first, last) n WHERE n % 101 = 0;
$$;
CALL add_items(1, 2000);
CREATE INDEX items_gpu ON items
	USING gpu (v vector_cosine_ops, h halfvec_l2_ops, s sparsevec_ip_ops, tenant, body) INCLUDE (id);
CALL add_items(2001, 2500);
DELETE FROM items WHERE id % 9 = 0;
CREATE INDEX ON items (id);
ANALYZE items;
CREATE TABLE needles AS
SELECT n, v::vector, half(v) AS h, sparse(v) AS s FROM unnest('{1,2,3,4,5,50}'::int[]) n, draw(n) v;

-- Whether a query is answered by a ranked scan, and as it is without one.
CREATE FUNCTION agrees(query text) RETURNS bool LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = on SET enable_bitmapscan = off AS $$
DECLARE
	listed text := format('SELECT ARRAY(SELECT q::text FROM (%s) q)', query);
	plan json;
	found text[];
	expected text[];
BEGIN
	EXECUTE 'EXPLAIN (FORMAT json) ' || listed INTO plan;
	EXECUTE listed INTO found;
	SET LOCAL enable_seqscan = on;
	SET LOCAL enable_indexscan = off;
	EXECUTE listed INTO expected;
	RETURN plan::text ~ 'GpuIndexRank' AND found = expected;
END
$$;

CREATE VIEW distances AS
SELECT format('(%s %s %L)', name, operator, needle) AS distance, name, operator, n
FROM needles, LATERAL (VALUES ('v', v::text), ('h', h::text), ('s', s::text)) c (name, needle),
	unnest('{<->,<#>,<=>}'::text[]) operator
WHERE name <> 's' OR operator = '<#>';
SQL

# Lists the distances for which a query, with %1$s for the distance, does not agree.
sub check
{
	my ($name, $query, $where) = @_;

	$where //= 'true';
	return is(
		sql("SELECT name, operator, n FROM distances WHERE $where AND NOT agrees(format(\$q\$$query\$q\$, distance))"),
		'', $name);
}

my $SELECT = 'SELECT id, %1$s FROM items';
check('the nearest ten', "$SELECT ORDER BY 2, id LIMIT 10");
check('every row, NaN and NULL last', "$SELECT ORDER BY 2, id", 'n IN (3, 50)');

# Where only the order is wanted, most distances are never computed. Ties come in any order.
for my $limit ('10', '300 OFFSET 20')
{
	is( sql(<<"SQL"), '', "the order alone, with LIMIT $limit");
SELECT name, operator, n FROM distances
WHERE NOT agrees(format('SELECT (SELECT %1\$s + 0 FROM items WHERE id = near.id)
	FROM (SELECT id FROM items ORDER BY %1\$s LIMIT $limit) near', distance))
SQL
}
check('under filters', "$SELECT WHERE tenant < 3 AND body @@@ 'word1 OR word2' ORDER BY 2, id LIMIT 9");
check('under a condition that the index lacks', "$SELECT WHERE id %% 50 = 1 ORDER BY 2, id LIMIT 5", 'n = 50');
check('by descending similarity, NULL and NaN first',
	'SELECT id, 1 - %1$s FROM items ORDER BY 2 DESC, id LIMIT 70', 'n > 3');

sql('CREATE TABLE far AS SELECT n AS id, ARRAY[n * 1e37]::vector(1) AS v FROM generate_series(1, 30) n;'
	  . 'CREATE INDEX ON far USING gpu (v) INCLUDE (id)');
is(sql(q{SET enable_seqscan = off; SELECT id, 0 * (v <#> '[10]') FROM far ORDER BY 2, id LIMIT 1}),
	'1|-0', 'zero times an infinite distance is not first');

my $BOUND = q{(CASE WHEN '%1$s' ~ '<=>' THEN 0.02 ELSE 0 END)} =~ s/'%1\$s'/%1\$L/r;
for my $condition ("%1\$s < $BOUND", "1 - %1\$s > 1 - $BOUND")
{
	check("up to a threshold, by $_", "$SELECT WHERE $condition ORDER BY $_, id LIMIT 3000", 'n = 50')
	  for '2', '1 - %1$s DESC';
}

sql(q{VACUUM items; UPDATE items SET v = draw(id + 1)::vector WHERE id % 40 = 0});
check('after VACUUM and updates', "$SELECT ORDER BY 2, id LIMIT 10 OFFSET 3", 'n > 4');

is( sql(<<'SQL'), 't', 'as functions, with the column last, for each row of another table');
SELECT agrees('SELECT n, near.* FROM needles, LATERAL (SELECT id, l2_distance(needles.v, items.v)
	FROM items ORDER BY 2, id LIMIT 4) near ORDER BY 1, 3, 2')
SQL

# gpu_nearest takes the first column of vectors, and the distance of its class.
sub check_batch
{
	my ($table, $index, $column, $operator, $filter, $where) = @_;
	my $call = "gpu_nearest('$index', ARRAY(SELECT $column FROM needles ORDER BY n), 25, $filter)";
	my $expected = sql(<<"SQL");
SET enable_indexscan = off;
SELECT query_no, rank() OVER (PARTITION BY query_no ORDER BY distance), distance
FROM (SELECT row_number() OVER (ORDER BY n), $column FROM needles) q (query_no, needle),
	LATERAL (SELECT $column $operator needle AS distance FROM $table
			 WHERE $column IS NOT NULL AND $where ORDER BY 1 LIMIT 25) near
ORDER BY 1, 2, distance::text
SQL
	my $ranks = 'query_no, rank() OVER (PARTITION BY query_no ORDER BY distance), distance';

	is(sql("SELECT $ranks FROM $call ORDER BY 1, 2, distance::text"), $expected, "gpu_nearest on $index");
	is( sql("SELECT query_no, rank, id FROM $call"),
		sql("SELECT query_no, rank, id FROM $call WHERE distance IS NOT NULL"),
		'the same rows without their distances');
	return;
}

sql(<<'SQL');
CREATE INDEX items_half ON items USING gpu (h halfvec_ip_ops) INCLUDE (id);
CREATE INDEX items_sparse ON items USING gpu (s) INCLUDE (id);
CREATE TABLE parts (LIKE items) PARTITION BY HASH (id);
CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT * FROM items;
CREATE INDEX parts_gpu ON parts USING gpu (v vector_l2_ops) INCLUDE (id);
ANALYZE parts;
DELETE FROM items WHERE id % 5 = 0;
SQL
check_batch('items', 'items_gpu', 'v', '<=>', 'NULL', 'true');
check_batch('items', 'items_gpu', 'v', '<=>', q{'{"tenant": 11, "body": {"@@@": "word3"}}'},
	q{tenant = 11 AND body = 'word3'});
check_batch('items', 'items_half', 'h', '<#>', 'NULL', 'true');
check_batch('items', 'items_sparse', 's', '<#>', 'NULL', 'true');
check_batch('parts', 'parts_gpu', 'v', '<->', 'NULL', 'true');
check('on partitions', 'SELECT id, %1$s FROM parts ORDER BY 2, id LIMIT 10', q{name = 'v' AND n > 3});

# One policy is on a key column, and the other becomes a mask.
sql('CREATE ROLE reader; GRANT SELECT ON items, needles, distances TO reader;'
	  . 'ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON items USING (true)');
for my $policy ('tenant = 7', 'id % 4 = 1')
{
	sql("ALTER POLICY own ON items USING ($policy)");
	local $ENV{PGOPTIONS} = '-c role=reader';
	check("under the policy $policy", "$SELECT ORDER BY 2, id LIMIT 10", 'n > 3');
	check_batch('items', 'items_gpu', 'v', '<=>', 'NULL', 'true');
	cmp_ok(sql('SELECT count(*) FROM items'), '<', 600, 'which hides rows');
}

is(sql(q{SELECT gpu_index_check('items_gpu'), bool_and(amvalidate(oid)) FROM pg_opclass WHERE opcname ~ 'vec'}),
	't|t', 'the index and the classes are sound');

sql(<<'SQL');
CREATE TABLE named AS SELECT md5(id::text)::uuid AS id, v FROM items;
CREATE INDEX named_gpu ON named USING gpu (v vector_l2_ops) INCLUDE (id);
INSERT INTO named SELECT md5(n::text || 'x')::uuid, v FROM needles;
VACUUM named;
INSERT INTO named SELECT md5(n::text || 'y')::uuid, v FROM needles;
SQL
check('with a uuid as the id', 'SELECT id, %1$s FROM named ORDER BY 2, id LIMIT 10', q{name = 'v' AND n > 3});

sql(<<'SQL');
CREATE TABLE small (id int, v vector(3), free vector);
INSERT INTO small VALUES (1, NULL, NULL), (2, '[1,2,3]', '[1,2]'), (3, '[1,1,1]', '[0,1]');
CREATE INDEX small_v ON small USING gpu (v) INCLUDE (id);
CREATE INDEX small_cast ON small USING gpu ((free::halfvec(2)) halfvec_cosine_ops);
CREATE TABLE wide AS SELECT n AS id, array_fill(n, '{16000}')::vector(16000) AS v FROM generate_series(1, 20) n;
CREATE INDEX ON wide USING gpu (v vector_l2_ops) WITH (m = 16, ef_construction = 64);
SELECT gpu_prewarm('items_gpu'), gpu_prewarm('small_v');
SQL
is( sql(<<'SQL'), 't|t', 'a cast, and the most dimensions');
SELECT agrees($$SELECT id FROM small ORDER BY free::halfvec(2) <=> '[0,3]' LIMIT 1$$),
	agrees($$SELECT id FROM wide ORDER BY v <-> array_fill(7.2, '{16000}')::vector LIMIT 3$$)
SQL
is(sql("SELECT query_no, rank, id, distance FROM gpu_nearest('small_v', $_, 1)"), "1|1|3|1\n3|1|2|0", "a batch as $_")
  for q{'{"[1,1,0]", NULL, "[1,2,3]"}'}, q{ARRAY['[1,1,0]', NULL, '[1,2,3]']},
  q{'{"[1,1,0]", NULL, "[1,2,3]"}'::halfvec[]};

my $WRONG = error_of(q{SELECT '[1,2,3]'::vector <-> '[1,2]'});
is(error_of($_), $WRONG, "pgvector's error from: $_")
  for q{SET enable_seqscan = off; SELECT id FROM small ORDER BY v <-> '[1,2]' LIMIT 1},
  q{SELECT * FROM gpu_nearest('small_v', ARRAY['[1,2,3]', '[1,2]']::vector[], 1)};
is( error_of(q{SELECT * FROM gpu_nearest('small_v', '{"[1,2,NaN]"}', 1)}),
	error_of(q{SELECT '[1,2,NaN]'::vector}), 'a vector that pgvector refuses');
is( error_of('CREATE INDEX ON small USING gpu (free vector_l2_ops)') =~ s/^\w+//r,
	error_of('CREATE INDEX ON small USING hnsw (free vector_l2_ops)') =~ s/^\w+//r,
	'a column without dimensions');

sql(<<'SQL');
CREATE UNLOGGED TABLE large (id int, v vector(4000));
INSERT INTO large SELECT n, array_fill(n, '{4000}') FROM generate_series(1, 3000) n;
CREATE INDEX large_v ON large USING gpu (v) INCLUDE (id);
SELECT gpu_prewarm('large_v');
SQL

# A backend reads a reply in its channel, unless that is cut back afterwards.
is( sql(<<'SQL'), 't', 'replies of 3 MB and of 16 MB, in turn');
SELECT bool_and(agrees(format('SELECT id, v <-> %L FROM large ORDER BY 2 LIMIT %s',
	array_fill(1500.4, '{4000}')::vector, k))) FROM unnest('{200,1500,200}'::int[]) k
SQL

# Those 48 MB of vectors now do not fit in the engine, so a backend reads them all from the index.
sql(<<'SQL');
ALTER SYSTEM SET gpu_index.host_memory_limit = '32MB';
ALTER SYSTEM SET shared_buffers = '1MB';
SQL
$node->restart;
my $PEAK = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s+(\d+)')::int / 1024};
my $NEAREST = q{SELECT id FROM large ORDER BY v <-> array_fill(1500.4, '{4000}')::vector LIMIT};
my ($before, @ids) = split /\n/, sql(<<"SQL");
SET gpu_index.device = cpu; SET gpu_index.backend_cache = '1MB'; SET enable_seqscan = off;
$NEAREST 0; $PEAK; $NEAREST 2; $NEAREST 1 OFFSET 2; $PEAK
SQL
cmp_ok(pop(@ids) - $before, '<', 24, 'a backend keeps few of the vectors that it reads');
is("@ids", '1500 1501 1499', 'and finds the nearest');

done_testing();
