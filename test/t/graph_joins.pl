# Random joins give the same rows as patterns and as PostgreSQL's own joins, under updates.
use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Test qw(device new_node scale seed);
use List::Util qw(shuffle);
use Test::More;

my $IDS = 7;
my $QUERIES = device() eq 'gpu' ? 20 : 50;

srand seed();
my $node = new_node('graph_joins', conf => "jit = off\ngpu_index.pending_limit = '1kB'");

sub random_id
{
	my ($type) = @_;
	my $number = int rand $IDS;
	return 'NULL' if chance(0.07);
	return "'" . ($number x 32) . "'" if $type eq 'uuid';
	return "'" . ('n' x $number) . "'" if $type eq 'text';
	return $number - 2 if $type eq 'int4';
	return ("'-9223372036854775808'", "'9223372036854775807'", 0 .. $IDS)[$number];
}

sub insert_rows
{
	my ($table, $type, $count) = @_;
	my @rows = map {
		sprintf '(%s, %s, %s, %d)', random_id($type), random_id($type), pick(0, 1, 2, 'NULL'), rand 10
	} 1 .. $count;
	return "INSERT INTO $table (src, dst, label, at) VALUES " . join(', ', @rows) . ';';
}

# Tables that differ in how they are stored and indexed, and a view that unites two of them.
sub create_tables
{
	my ($type) = @_;
	my $other = { int4 => 'int8', text => 'varchar' }->{$type} // $type;
	my $rows = join '', map { insert_rows($_, $type, 14) } qw(plain labelled parted);
	return <<"SQL";
CREATE TABLE plain (src $type, dst $type, label int, at int) WITH (fillfactor = 50);
CREATE TABLE labelled (at int, label int, dst $other, src $other) WITH (fillfactor = 50);
CREATE TABLE parted (LIKE plain) PARTITION BY RANGE (at);
CREATE TABLE early PARTITION OF parted FOR VALUES FROM (0) TO (5);
CREATE TABLE late (label int, dst $type, at int, src $type);
ALTER TABLE parted ATTACH PARTITION late DEFAULT;
CREATE VIEW united AS TABLE early UNION ALL SELECT dst, src, label, at FROM late;
$rows
CREATE INDEX ON plain USING gpu_graph (src, dst);
CREATE INDEX ON plain USING gpu_graph (dst, src) WHERE label = 1;
CREATE INDEX ON labelled USING gpu_graph (src, dst, label);
CREATE INDEX ON labelled USING gpu_graph (dst);
CREATE INDEX ON labelled (label);
CREATE INDEX ON parted USING gpu_graph (src, dst, label);
CREATE INDEX ON late USING gpu_graph (dst, src, label);
SQL
}

sub change_tables
{
	my ($type) = @_;
	my $table = pick(qw(plain labelled parted));
	my $some = sprintf 'at %% 5 = %d', rand 5;
	return join '', insert_rows($table, $type, 1 + int rand 5),
	  pick("DELETE FROM $table WHERE $some;", "UPDATE $table SET src = dst, dst = src WHERE $some;"),
	  map { "UPDATE $_ SET at = 9 - at WHERE $some;" } qw(plain labelled);
}

sub random_table
{
	return pick(qw(plain plain plain labelled labelled parted united));
}

sub end_of
{
	my ($count) = @_;
	return sprintf 't%d.%s', rand $count, pick(qw(src dst));
}

# Ties one end of a table to the join, and perhaps narrows its rows.
sub one_end_of
{
	my ($alias, $count) = @_;
	my $narrowed = pick(('true') x 4, 'label = 1', 'at > 3', 'dst IS NOT NULL', 'label = (SELECT NULL::int)');
	return sprintf "$alias.%s = %s AND %s", pick(qw(src dst)), end_of($count), $narrowed =~ s/^(?!true)/$alias./r;
}

sub random_condition
{
	my ($type, $count) = @_;
	my ($one, $other) = map { 't' . int rand $count } 1, 2;
	my $table = random_table();
	my $edge = sprintf 'x.src = %s AND x.dst = %s %s', end_of($count), end_of($count),
	  pick('', '', 'AND x.label = 1', 'AND x.at > 3', 'AND x.label = (SELECT NULL::int)');
	return pick(
		end_of($count) . ' = ' . end_of($count),
		end_of($count) . ' <> ' . end_of($count),
		end_of($count) . pick(qw(< <= > >=)) . end_of($count),
		end_of($count) . pick(qw(= = <> <)) . random_id($type),
		end_of($count) . sprintf(' IN (%s, %s, %s)', map { random_id($type) } 1 .. 3),
		end_of($count) . ' = (SELECT src FROM plain ORDER BY at, src LIMIT 1)',
		end_of($count) . pick(' IS NULL', ' IS NOT NULL'),
		"$one.label " . pick('= 0', '= 1', 'IN (0, 2)', '<> 1', 'IS NULL', '= (SELECT NULL::int)'),
		"$one.at " . pick('< 7', '> 2', 'BETWEEN 3 AND 8'),
		pick("$one.at < $other.at", "$one.at >= 0.9 * $other.at", "$one.label = $other.label"),
		pick("$one.at * 0.5 <= $other.label::numeric", "$one.at::text > $other.label::text",
			"($one.at - 4)::real * $one.label >= -$other.label::float8", "$one.at <> $other.label"),
		"($one.at < 5 OR $other.label = 1)",
		"NOT EXISTS (SELECT FROM $table x WHERE $edge)",
		"NOT EXISTS (SELECT FROM $table x WHERE $edge)",
		"EXISTS (SELECT FROM $table x WHERE $edge)",
		sprintf("(%s, %s) IN (SELECT src, dst FROM $table)", end_of($count), end_of($count)),
		map { "$_ (SELECT FROM $table x WHERE " . one_end_of('x', $count) . ')' } 'EXISTS', 'NOT EXISTS');
}

sub random_query
{
	my ($type) = @_;
	my $count = pick(1, 2, 2, 2, 3, 3, 3, 4);
	my $from = random_table() . ' t0';
	$from .= sprintf ' %s %s t%d ON t%d.%s = %s', chance(0.04) ? 'LEFT JOIN' : 'JOIN', random_table(), $_, $_,
	  pick(qw(src dst)), end_of($_)
	  for 1 .. $count - 1;
	my @conditions = map { random_condition($type, $count) } 1 .. pick(0, 1, 1, 2, 3);
	push @conditions, end_of($count) . ' = ' . random_id($type) if $count == 1 || chance(0.1);
	$from .= sprintf " LEFT JOIN %s o$_ ON %s", random_table(), one_end_of("o$_", $count) for 1 .. pick((0) x 8, 1, 2);
	if (chance(0.1))
	{
		$from .= sprintf ' LEFT JOIN %s gap ON gap.src = %s AND gap.dst = %s', random_table(),
		  end_of($count), end_of($count);
		push @conditions, pick('gap.src IS NULL', 'gap.src IS NULL', 'gap.dst IS NULL AND gap.at IS NULL');
	}
	my $end = end_of($count);
	my $body = "FROM $from WHERE " . join ' AND ', 'true', shuffle @conditions;
	my $compared = join ' AND ', map { end_of($count) . pick(qw(= <> < <=)) . end_of($count) } 0 .. rand 2;
	my $t1 = $count > 1 ? 't1' : 't0';
	my $correlated = pick('t0.at < at_most', "$t1.label = at_most", "t0.at + $t1.at < at_most");
	return pick(
		"SELECT count(*) $body",
		"SELECT count(1) $body",
		"SELECT count(*) FROM $from" . pick('', " WHERE $compared"),
		"SELECT $end, count(*) $body GROUP BY 1" . pick('', ' HAVING count(*) > 2'),
		"SELECT $end, sum(t0.at), count($t1.dst) $body GROUP BY 1",
		"SELECT $end, " . end_of($count) . " $body",
		"SELECT $end, t0.at, $t1.label $body",
		"SELECT * $body",
		"SELECT " . pick('', 'DISTINCT ') . $end . pick('', '', ', t0.at') . " $body",
		"SELECT " . pick("count($end)", "count(DISTINCT $end)", "max($end\::text), min(t0.at)") . " $body",
		"SELECT 1 $body LIMIT 3",
		pick("SELECT z.at, s.* FROM plain z LEFT JOIN (SELECT $end AS e, $t1.at $body) s ON e = z.src",
			"SELECT z.at, s.* FROM plain z FULL JOIN (SELECT $end AS e, 1 AS one $body) s ON e = z.src"),
		"SELECT * FROM plain z WHERE " . pick("z.src IN (SELECT $end $body)", "NOT EXISTS (SELECT $body AND $end = z.src)"),
		"SELECT z.at, t0.dst, t0.label FROM (SELECT * FROM plain ORDER BY at, src, dst, label LIMIT 2) z " . pick('', 'LEFT ')
		  . 'JOIN ' . random_table() . ' t0 ON t0.src = z.dst AND ' . pick('true', 't0.at > z.at', 't0.label = z.label', random_condition($type, 1)),
		"SELECT z.dst, s.* FROM plain z, LATERAL (SELECT count(*) $body AND $end = z.dst) s",
		"SELECT at_most, (SELECT count(*) $body AND $correlated) FROM unnest('{1, 9, 2}'::int[]) at_most");
}

$node->safe_psql('postgres', <<'SQL');
CREATE FUNCTION verdict(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	summary text := CASE WHEN query LIKE 'SELECT count(_) FROM%' THEN query ELSE
		format('SELECT array_agg(r::text ORDER BY r::text) FROM (%s OFFSET 0) r', query) END;
	expected text;
	got text;
	plan json;
BEGIN
	PERFORM set_config(name, (name <> 'gpu_index.enable_join')::text, true)
	FROM unnest('{gpu_index.enable_join, enable_nestloop, enable_hashjoin, enable_mergejoin}'::text[]) name;
	EXECUTE summary INTO expected;
	PERFORM set_config(name, (name = 'gpu_index.enable_join')::text, true)
	FROM unnest('{gpu_index.enable_join, enable_nestloop, enable_hashjoin, enable_mergejoin}'::text[]) name;
	EXECUTE summary INTO got;
	EXECUTE 'EXPLAIN (FORMAT JSON) ' || summary INTO plan;
	IF got IS DISTINCT FROM expected THEN
		RETURN format('%s gave %s, not %s', query, left(got, 200), left(expected, 200));
	END IF;
	RETURN CASE WHEN plan::text LIKE '%GpuJoin%' THEN 'ok pattern' ELSE 'ok declined' END;
EXCEPTION WHEN OTHERS THEN
	RETURN format('%s failed: %s', query, SQLERRM);
END $$;
SQL

my ($taken, $total) = (0, 0);
for my $round (1 .. 4 * scale())
{
	my $type = (qw(int4 text int8 uuid))[ $round % 4 ];
	my $script = "CREATE SCHEMA round_$round; SET search_path = round_$round, public;" . create_tables($type);
	for (1 .. 5)
	{
		$script .= 'BEGIN;' . change_tables($type) . pick('', 'COMMIT; BEGIN;');
		# Dear fetches make the planner compare values in the engine.
		$script .= sprintf 'SET random_page_cost = %d;', pick(4, 100_000);
		# Dear pages make it look up one table's edges in the index.
		$script .= sprintf 'SET seq_page_cost = %d;', pick(1, 10_000_000);
		# Dear operators make it sure that a count is best as a pattern, without trying any join.
		$script .= sprintf 'SET cpu_operator_cost = %f;', pick(0.0025, 100);
		$script .= sprintf "SELECT verdict(\$\$%s\$\$);\n", random_query($type) for 1 .. $QUERIES;
		$script .= pick('COMMIT;', 'ROLLBACK;', 'COMMIT; VACUUM ANALYZE plain, labelled, parted;');
	}
	my @results = split /\n/, $node->safe_psql('postgres', $script);
	$taken += grep { $_ eq 'ok pattern' } @results;
	$total += @results;
	is(join("\n", grep { !/^ok / } @results), '', "round $round: $type ids");
}
cmp_ok($taken, '>', 0.6 * $total, "$taken of $total joins ran as patterns");

# OFFSET 0 leaves a count to the planner, whose pattern costs more than one that skips it.
sub skips_planner
{
	my $count = 'SELECT count(*) FROM ring a JOIN ring b ON b.src = a.dst JOIN ring c ON c.src = b.dst';
	my ($bare, $planned) =
	  map { $node->safe_psql('postgres', "LOAD 'gpu_index'; EXPLAIN $count $_") } '', 'OFFSET 0';
	return $bare ne $planned;
}

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE ring AS SELECT n AS src, (n + 1) % 20000 AS dst FROM generate_series(0, 19999) n;
CREATE INDEX ON ring USING gpu_graph (src, dst);
VACUUM ANALYZE ring;
SQL
ok(skips_planner(), 'a bare count skips the planner');
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_stat_statements'");
$node->restart;
ok(!skips_planner(), "another extension's planner hook sees the whole statement");

done_testing();
