# WITH RECURSIVE on the engine against PostgreSQL's own recursive union, between writes.
use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Rounds qw(spread_rounds);
use GpuIndex::Test qw(new_node scale);
use Test::More;

my $node = new_node('graph_recursion', conf => "jit = off\ngpu_index.pending_limit = '1kB'");

my %ids = (int => 'n * 7 - 20', bigint => 'n', varchar => q{'account ' || n}, uuid => 'md5(n::text)::uuid');

sub insert_rows
{
	my ($count) = @_;
	return 'INSERT INTO e SELECT any_id(), any_id(), chr(97 + (random() * 2)::int), nullif((random() * 9)::int, 9), '
	  . "-round(random()), random() * 9 FROM generate_series(1, $count);";
}

sub create_graph
{
	my ($type) = @_;
	my $partitions = join '',
	  map { "CREATE TABLE e$_ PARTITION OF e FOR VALUES WITH (MODULUS 3, REMAINDER $_);" } 0 .. 2;

	return <<"SQL";
SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public;
DO 'BEGIN PERFORM setseed(@{[ rand ]}); END';
CREATE FUNCTION id(n int) RETURNS $type IMMUTABLE RETURN $ids{$type};
CREATE FUNCTION any_id() RETURNS $type RETURN id(nullif((random() * 40)::int, @{[ pick(7, 99) ]}));
CREATE TABLE e (src $type, dst $type, kind text, amount int, fee float8, note int)
	@{[ chance(0.4) ? "PARTITION BY HASH (note); $partitions" : ';' ]}
@{[ insert_rows(pick(40, 90, 200)) ]}
CREATE INDEX ON e USING gpu_graph (src, dst, kind) INCLUDE (amount, fee);
ANALYZE e;
SQL
}

sub change_graph
{
	my $some = sprintf 'note = %d', rand 10;
	return pick(
		insert_rows(1 + int rand 20), "DELETE FROM e WHERE $some;",
		"UPDATE e SET src = dst, dst = src WHERE $some;", "UPDATE e SET note = 9 - note WHERE $some;",
		'VACUUM (INDEX_CLEANUP ON) e;');
}

# Labels, conditions for the engine, one that it cannot decide, and some that need a scan.
my @filters = (
	q{kind = 'a'}, q{kind IN ('c', 'b', 'z')}, q{kind = ANY ('{NULL}')}, 'amount > 2', 'amount IS NULL OR amount < 7',
	'fee = 0', 'amount * 0.1 <= 0.5', 'note < 8', q{kind <> 'a'}, 'dst <> id(5)');

sub recursion
{
	my ($near, $far) = chance(0.7) ? qw(src dst) : qw(dst src);
	my $seed = 'id(' . int(rand 42) . ')';
	my $start = pick("SELECT $seed%s", 'SELECT id(n)%s', "SELECT $far%s FROM e WHERE $near = $seed",
		"SELECT v%s FROM (VALUES ($seed), (NULL), ($seed), (id(77))) t (v)");
	my $where = join '', map { ' AND (' . pick(@filters) . ')' } 1 .. pick(0, 0, 1, 1, 2);
	my @queries = map { "SELECT $_ FROM r" } '*', '*', 'count(*)', 'count(id)', 'count(DISTINCT id)', 'count(*), count(id)';
	my $query = pick(
		@queries, 'SELECT count(*) FROM r UNION ALL SELECT count(*) FROM r WHERE id = id(3)',
		'SELECT id FROM r WHERE id > id(n * 9)', 'SELECT r FROM r', 'SELECT id, count(*) FROM r GROUP BY 1',
		'SELECT true FROM r WHERE id <> id(n) LIMIT n');
	my ($first, $next, $bound) =
	  @{ pick([ '', '', '' ], [ '', '', '' ], [ ', 0', ', depth + 1', ' AND depth < ' . int rand 5 ],
			[ ', 6::bigint', ', depth - 2', ' AND depth - 1 > 0' ]) };
	my $columns = $next ? 'id, depth' : 'id';

	return "SELECT coalesce(string_agg(n || x::text, ' ' ORDER BY n, x), 'none') FROM generate_series(1, 3) n, LATERAL ("
	  . "WITH RECURSIVE r ($columns) AS (@{[ sprintf $start, $first ]} UNION "
	  . "SELECT $far$next FROM r JOIN e ON $near = r.id$bound$where) $query) x;";
}

my @types = (sort keys %ids) x (2 * scale());

# Returns the first query whose answers differ, and the plans that pass the engine over.
sub run_round
{
	my ($database, $round) = @_;
	my $type = $types[$round];
	my (@queries, $script);
	for (1 .. 25)
	{
		push @queries, recursion();
		$script .= sprintf "SET gpu_index.recursion_rows = %d; SET gpu_index.enable_join = on;\n", pick(0, 0, 1, 2, 5);
		$script .= "$queries[-1] SET gpu_index.enable_join = off; $queries[-1]\n" . (chance(0.3) ? change_graph() : '');
	}
	my @answers = split /\n/, $node->safe_psql($database, create_graph($type) . $script);
	my @wrong = grep { $answers[ 2 * $_ ] ne $answers[ 2 * $_ + 1 ] } 0 .. $#queries;
	my $plans = $node->safe_psql($database, join ' EXPLAIN (VERBOSE) ', 'SET search_path = s, public;', @queries);
	return {
		type => $type,
		wrong => @wrong ? join("\n", $queries[ $wrong[0] ], @answers[ 2 * $wrong[0], 2 * $wrong[0] + 1 ]) : '',
		declined => join '', grep { !/\(GpuRecursion\)|One-Time Filter: false/ } split /^(?=Aggregate)/m, $plans };
}

for my $round (spread_rounds($node, [ keys @types ], \&run_round))
{
	is($round->{wrong}, '', "$round->{type} ids");
	is($round->{declined}, '', 'each is taken, unless its filters contradict');
}

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE tree AS SELECT n / 3 AS src, n AS dst, n % 2 AS odd FROM generate_series(1, 30000) n;
CREATE INDEX ON tree (src);
CREATE INDEX ON tree USING gpu_graph (src, dst);
VACUUM ANALYZE tree;
CREATE ROLE reader;
SQL

sub below
{
	my ($root, $step) = @_;
	return "WITH RECURSIVE r (id) AS (SELECT $root UNION " . ($step // 'SELECT dst FROM r JOIN tree ON src = id') . ') SELECT count(*) FROM r';
}

sub explained
{
	return $node->safe_psql('postgres', 'EXPLAIN (ANALYZE, COSTS OFF) ' . below(@_));
}

is($node->safe_psql('postgres', below(0)), 30001, 'a large recursion');
like(explained(0), qr/GpuRecursionCount.*Device/s, 'goes to the engine');
like($node->safe_psql('postgres', 'EXPLAIN (ANALYZE) ' . below(0) =~ s/count\(\*\)/sum(id)/r),
	qr/CTE Scan[^\n]*never executed/, 'a listing is not stored');
is($node->safe_psql('postgres', <<'SQL'), '21001|-1', 'a wide hop takes only the new rows that start at its sources');
BEGIN;
INSERT INTO tree VALUES (5, -1), (29000, -2);
SET gpu_index.recursion_rows = 0;
WITH RECURSIVE r (id, depth) AS (SELECT generate_series(1, 7000), 0 UNION SELECT dst, depth + 1 FROM r JOIN tree ON src = id AND depth < 1)
SELECT count(*), min(id) FROM r WHERE depth = 1;
ROLLBACK;
VACUUM tree;
SQL
is($node->safe_psql('postgres', <<'SQL'), "2\n2", 'a condition on the far end sees its NULL');
CREATE TABLE stub AS SELECT 1 AS src, unnest('{2, NULL}'::int[]) AS dst;
CREATE INDEX ON stub USING gpu_graph (src, dst);
SET gpu_index.recursion_rows = 0;
WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT dst FROM r JOIN stub ON src = id WHERE dst <> 5) SELECT count(*) FROM r;
WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT dst FROM r JOIN stub ON src = id WHERE dst IS NULL) SELECT count(*) FROM r;
SQL
is($node->safe_psql('postgres', <<'SQL'), "3\n3\n3", 'a volatile recursion runs once');
CREATE SEQUENCE runs;
SELECT (WITH RECURSIVE r (id) AS (SELECT 9995 + nextval('runs')::int * 4 UNION SELECT dst FROM r JOIN tree ON src = id)
        SELECT count(*) FROM r WHERE id > 10000 + n) FROM generate_series(1, 3) n;
SQL
is(scalar(split /\n/, $node->safe_psql('postgres', <<'SQL')), 26, 'a cursor keeps its way when the setting changes');
BEGIN;
SET gpu_index.recursion_rows = 0;
DECLARE c CURSOR FOR WITH RECURSIVE r (id) AS (VALUES (3000), (3001) UNION SELECT dst FROM r JOIN tree ON src = id) TABLE r;
FETCH 1 FROM c;
RESET gpu_index.recursion_rows;
FETCH ALL FROM c;
SQL
unlike(explained(3000), qr/Device/, 'a small one stays with PostgreSQL');
unlike(explained(3000, $_), qr/GpuRecursion/, "declined: $_")
  for 'ALL SELECT dst FROM r JOIN tree ON src = id', 'SELECT dst FROM r LEFT JOIN tree ON src = id',
  'SELECT dst FROM r JOIN tree ON src = id AND dst > id', 'SELECT dst FROM r JOIN tree ON src = id WHERE id > 4',
  'SELECT dst FROM r JOIN tree ON src = id WHERE random() > odd', '(SELECT dst FROM r JOIN tree ON src = id LIMIT 1)',
  'SELECT dst FROM r JOIN tree ON src = id WHERE odd = (SELECT 1)', 'SELECT odd FROM r JOIN tree ON src = id WHERE src > 9';
is($node->safe_psql('postgres', 'SET gpu_index.recursion_rows = 0; BEGIN ISOLATION LEVEL SERIALIZABLE;' . below(3000) . <<'SQL'),
; SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation = 'tree'::regclass AND page IS NULL
SQL
	"13\n1", 'a serializable transaction has read the whole table');
like(($node->psql('postgres', 'SET gpu_index.recursion_rows = 0; SET ROLE reader;' . below(0)))[2],
	qr/permission denied/, 'privileges are checked');
is($node->safe_psql('postgres', <<'SQL' . below(0)), 10, 'policies hold');
GRANT SELECT ON tree TO reader;
ALTER TABLE tree ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON tree USING (dst < 10);
SET gpu_index.recursion_rows = 0;
SET ROLE reader;
SQL

done_testing();
