# gpu_match and gpu_count against SQL self-joins, on random graphs and patterns, under updates.
use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Rounds qw(spread_rounds);
use GpuIndex::Test qw(new_node scale);
use List::Util qw(any shuffle uniq);
use Test::More;

my $VERTICES = 8;
my $LABELS = 3;

my $node = new_node('graph_oracle', conf => "jit = off\ngpu_index.pending_limit = '1kB'");

# The number-th id or label of a type, as text.
sub value
{
	my ($type, $number) = @_;
	return sprintf '%08x-0000-0000-0000-000000000000', $number * 2_654_435_761 % 2**32 if $type eq 'uuid';
	return ('x' x ($number * 7 % 20)) . $number if $type eq 'text';
	return $number - 2 if $type eq 'int2';
	return ($number - 3) * 1_000_000_000_000_007;
}

sub literal
{
	my ($type, $count) = @_;
	return chance(0.05) ? 'NULL' : "'" . value($type, int rand $count) . "'";
}

sub insert_rows
{
	my ($graph, $edges, $vertices) = @_;
	my ($id, $label) = @{$graph}{qw(id label)};
	my @edges = map {
		sprintf '(%s, %s, %s, %d)', literal($id, $VERTICES), literal($id, $VERTICES),
		  literal($label, $LABELS), rand 10
	} 1 .. $edges;
	my @vertices =
	  map { sprintf '(%s, %s)', literal($id, $VERTICES + 1), literal($label, $LABELS) } 1 .. $vertices;
	return sprintf 'INSERT INTO edges VALUES %s; INSERT INTO vertices VALUES %s;', join(', ', @edges),
	  join(', ', @vertices);
}

# The oracle reads two views, in which a vertex is its side followed by its id.
sub create_graph
{
	my ($graph) = @_;
	my ($id, $label, $bipartite) = @{$graph}{qw(id label bipartite)};
	my $where = $graph->{partial} ? 'WHERE note < 8' : '';
	my $partitions = join '', map {
		"CREATE TABLE edges_$_ PARTITION OF edges FOR VALUES WITH (MODULUS 3, REMAINDER $_);"
	} 0 .. 2;
	my $storage = $graph->{partitioned} ? "PARTITION BY HASH (note); $partitions" : ';';
	my $rows = insert_rows($graph, 1 + int rand 30, 10);
	return <<"SQL";
CREATE TABLE edges (src $id, dst $id, label $label, note int) $storage
CREATE TABLE vertices (id $id, label $label);
$rows
CREATE INDEX graph ON edges USING gpu_graph (src, dst, label) WITH (bipartite = $bipartite) $where;
CREATE INDEX ON vertices USING gpu_graph (id, label);
CREATE VIEW edge AS SELECT '0' || src AS s, '$bipartite' || dst AS t, label::text
	FROM (SELECT * FROM edges $where) e WHERE src IS NOT NULL AND dst IS NOT NULL;
CREATE VIEW vertex AS SELECT side::text || id AS v, label::text
	FROM vertices, generate_series(0, $bipartite) side WHERE id IS NOT NULL;
SQL
}

sub change_graph
{
	my ($graph) = @_;
	my $some = sprintf 'note = %d', rand 10;
	return pick(
		insert_rows($graph, 1 + int rand 40, 2),
		"DELETE FROM edges WHERE $some;",
		"UPDATE edges SET src = dst, dst = src WHERE $some;",
		"UPDATE edges SET note = 9 - note WHERE $some;",
		'UPDATE vertices SET id = id;',
		'DELETE FROM vertices WHERE label = ' . literal($graph->{label}, $LABELS) . ';',
		"SAVEPOINT s; DELETE FROM edges; @{[ insert_rows($graph, 9, 2) ]} ROLLBACK TO s;");
}

# Sorted values, sometimes with one that no row has.
sub some_values
{
	my ($type, $count) = @_;
	return [ map { value($type, $_) } uniq sort map { int rand $count + 0.3 } 0 .. rand 2 ];
}

# At most one edge joins two vertices, unless two point opposite ways, so none implies another.
sub random_edges
{
	my ($graph, $size) = @_;
	my $labelled = pick(0, 0, 0.5);
	my $directed = pick(0, 0.5, 1);
	my $density = pick(0.2, 0.5, 1);
	my $paths = pick(0, 0, 0.3);
	my $zero_length = pick(0, 0, 0, 0.5, 1);
	my @empty = map { pick([ 0, 0 ], [ 0, 1 ], [ 0, 1 ], [ 0, 2 ], [ 0, '' ]) } 0 .. rand 2;
	my @edges;
	for my $to (0 .. $size - 1)
	{
		my $parent = chance(0.9) ? int rand $to : -1;
		for my $from (0 .. $to)
		{
			next unless $from == $to ? chance(0.05) : $from == $parent || chance($density);
			my %edge = (ends => [ shuffle $from, $to ], directed => chance($directed), lengths => [ 1, 1 ]);
			$edge{labels} = chance($labelled) ? some_values($graph->{label}, $LABELS) : [];
			$edge{lengths} = pick([ 0, 1 ], [ 1, 2 ], [ 2, 2 ], [ 2, 4 ], [ 3, '' ]) if chance($paths);
			$edge{lengths} = pick(@empty) if chance($zero_length);
			push @edges, \%edge;
			push @edges, { %edge, ends => [ reverse @{ $edge{ends} } ] }
			  if $edge{directed} && $from != $to && chance(0.1);
		}
	}
	return \@edges;
}

sub random_pattern
{
	my ($graph) = @_;
	my $size = pick(1, 2, 3, 3, 3, 4, 4, 5);
	my $labelled = pick(0, 0, 0.4);
	my $bound = pick(0, 0, 0.3, 0.7);
	my $edges = random_edges($graph, $size);

	# A bipartite graph refuses the subgraphs of some patterns with paths of length 0.
	my $refused = $graph->{bipartite} && any { $_->{lengths}[0] == 0 } @$edges;
	return {
		size => $size,
		edges => $edges,
		labels => [ map { chance($labelled) ? some_values($graph->{label}, $LABELS) : [] } 1 .. $size ],
		binds => [ map { chance($bound) ? some_values($graph->{id}, $VERTICES) : [] } 1 .. $size ],
		has_vertices => $labelled || chance(0.1),
		mode => pick(qw(embeddings homomorphisms), $refused ? () : 'subgraphs'),
		induced => chance(0.2) ? 'true' : 'false',
	};
}

sub choice
{
	my ($labels) = @_;
	return @$labels ? ':' . join '|', map { "`$_`" } @$labels : '';
}

sub arguments
{
	my ($pattern) = @_;
	my @vertices = 0 .. $pattern->{size} - 1;
	my @paths = map { "(v$_" . choice($pattern->{labels}[$_]) . ')' } @vertices;
	push @paths, map {
		sprintf '(v%d)-[%s*%s..%s]-%s(v%d)', $_->{ends}[0], choice($_->{labels}), @{ $_->{lengths} },
		  $_->{directed} ? '>' : '', $_->{ends}[1]
	} @{ $pattern->{edges} };
	my @binds = map { sprintf '"v%d": ["%s"]', $_, join '", "', @{ $pattern->{binds}[$_] } }
	  grep { @{ $pattern->{binds}[$_] } } @vertices;
	return sprintf q{'graph', '%s', vertices => %s, mode => '%s', induced => %s, bind => '{%s}'},
	  join(', ', shuffle @paths), $pattern->{has_vertices} ? q{'vertices'} : 'NULL',
	  @{$pattern}{qw(mode induced)}, join ', ', @binds;
}

sub among
{
	my ($column, $values) = @_;
	return @$values ? "$column IN ('" . join("', '", @$values) . "')" : 'true';
}

# A query for the pairs of vertices that an edge or a path allows.
sub pairs
{
	my ($edge) = @_;
	my ($least, $most) = @{ $edge->{lengths} };
	my $steps = 'SELECT s, t FROM edge WHERE ' . among('label', $edge->{labels});
	$steps .= " UNION SELECT t, s FROM ($steps) forward" unless $edge->{directed};
	return $steps if $least == 1 && $most eq '1';
	my $length = $most eq '' ? "least(n + 1, $least)" : 'n + 1';
	$most = $least + 1 if $most eq '';
	return "WITH RECURSIVE walk (s, t, n) AS (SELECT v, v, 0 FROM universe UNION "
	  . "SELECT walk.s, step.t, $length FROM walk JOIN ($steps) step ON step.s = walk.t WHERE n < $most) "
	  . "SELECT s, t FROM walk WHERE n >= $least";
}

sub allows_edge
{
	my ($pattern, $from, $to) = @_;
	return any {
		$_->{lengths}[0] <= 1
		  && $_->{lengths}[1] ne '0'
		  && ("@{ $_->{ends} }" eq "$from $to" || (!$_->{directed} && "@{ $_->{ends} }" eq "$to $from"))
	} @{ $pattern->{edges} };
}

# For each vertex, a number that it shares with those that paths of length 0 connect it with.
sub zero_length_components
{
	my ($pattern) = @_;
	my @components = 0 .. $pattern->{size} - 1;
	for my $edge (grep { $_->{lengths}[0] == 0 } @{ $pattern->{edges} })
	{
		my ($old, $new) = @components[ @{ $edge->{ends} } ];
		@components = map { $_ == $old ? $new : $_ } @components;
	}
	return @components;
}

# The vertices beside those of the edges: the table's, or else where a pattern may stay at a bound id.
sub lone_vertices
{
	my ($pattern) = @_;
	my $unless_target = q{'1' || substr(v, 2) NOT IN (SELECT t FROM edge)};
	my @bound = map { "('0$_')" } map { @$_ } @{ $pattern->{binds} };
	return "UNION SELECT v FROM vertex WHERE v LIKE '0%' AND $unless_target" if $pattern->{has_vertices};
	return ''
	  if !@bound
	  || !@{ $pattern->{edges} }
	  || uniq(zero_length_components($pattern)) > 1
	  || any { $_->{lengths}[0] > 0 } @{ $pattern->{edges} };
	return 'UNION SELECT v FROM (VALUES ' . join(', ', @bound) . ") bound (v) WHERE $unless_target";
}

sub conditions
{
	my ($pattern) = @_;
	my @vertices = 0 .. $pattern->{size} - 1;
	my @components = zero_length_components($pattern);
	my @conditions =
	  map { sprintf '(v%d.v, v%d.v) IN (%s)', @{ $_->{ends} }, pairs($_) } @{ $pattern->{edges} };
	for my $i (@vertices)
	{
		push @conditions, among("substr(v$i.v, 2)", $pattern->{binds}[$i]);
		push @conditions, "v$i.v IN (SELECT v FROM vertex WHERE " . among('label', $pattern->{labels}[$i]) . ')'
		  if @{ $pattern->{labels}[$i] };
		push @conditions, map { "v$i.v <> v$_.v" } grep { $components[$_] != $components[$i] } 0 .. $i - 1
		  if $pattern->{mode} ne 'homomorphisms';
		push @conditions, map { "(v$i.v, v$_.v) NOT IN (SELECT s, t FROM edge)" }
		  grep { !allows_edge($pattern, $i, $_) } @vertices
		  if $pattern->{induced} eq 'true';
	}

	# IS TRUE keeps each subquery a hashed filter, which is quicker to plan than a join.
	return join ' AND ', map { "($_) IS TRUE" } @conditions;
}

sub permutations
{
	my (@items) = @_;
	return [] unless @items;
	my @all;
	for my $first (@items)
	{
		push @all, map { [ $first, @$_ ] } permutations(grep { $_ != $first } @items);
	}
	return @all;
}

# The pattern as text that is the same for two numberings only if it cannot tell them apart.
sub fingerprint
{
	my ($pattern, $numbers) = @_;
	my @parts =
	  map { "$numbers->[$_]: @{ $pattern->{labels}[$_] } = @{ $pattern->{binds}[$_] }" } keys @$numbers;
	for my $edge (@{ $pattern->{edges} })
	{
		my @ends = @{$numbers}[ @{ $edge->{ends} } ];
		my $arrow = $edge->{directed} && $ends[0] != $ends[1];
		push @parts, join ' ', ($arrow ? (@ends, '>') : (sort(@ends), '-')), @{ $edge->{lengths} },
		  @{ $edge->{labels} };
	}
	return join ';', sort @parts;
}

# An expression that is the same for all matches of one class.
sub class_of
{
	my ($symmetries, $format) = @_;
	my @images = map { 'ARRAY[' . join(', ', map { sprintf $format, $_ } @$_) . ']' } @$symmetries;
	return 'least(' . join(', ', @images) . ')';
}

# A query that gives "ok" and the number of matches, or else describes the difference.
sub comparison
{
	my ($pattern) = @_;
	my @vertices = 0 .. $pattern->{size} - 1;
	my @symmetries = grep { fingerprint($pattern, $_) eq fingerprint($pattern, \@vertices) }
	  $pattern->{mode} eq 'subgraphs' ? permutations(@vertices) : \@vertices;
	my $arguments = arguments($pattern);
	my $columns = join ', ', map { "v$_ text" } shuffle @vertices;
	my $tables = join ', ', map { "universe v$_" } @vertices;
	my $lone = lone_vertices($pattern);
	return <<"SQL";
WITH universe (v) AS (SELECT s FROM edge UNION SELECT t FROM edge $lone),
expected AS (SELECT DISTINCT ON (@{[ class_of(\@symmetries, 'v%d.v') ]})
	@{[ class_of(\@symmetries, 'substr(v%d.v, 2)') ]} FROM $tables WHERE @{[ conditions($pattern) ]}),
listed AS (SELECT @{[ class_of(\@symmetries, 'v%d') ]} FROM gpu_match($arguments) AS m($columns)),
by_vertex AS (SELECT v0, count(*) FROM gpu_match($arguments) AS m($columns) GROUP BY 1),
by_listing AS (SELECT v0, count(*) FROM (SELECT * FROM gpu_match($arguments) AS m($columns) OFFSET 0) m GROUP BY 1)
SELECT CASE WHEN EXISTS ((TABLE by_vertex EXCEPT ALL TABLE by_listing) UNION ALL (TABLE by_listing EXCEPT TABLE by_vertex))
	THEN 'the counts by vertex differ: ' || \$\$$arguments\$\$
	WHEN (wanted, wanted, 0) = (counted, got, missing) THEN 'ok ' || wanted
	ELSE format('%s matches, %s counted, %s listed, %s missing: %s', wanted, counted, got, missing,
		\$\$$arguments\$\$) END
FROM (SELECT count(*) AS wanted FROM expected) a, (SELECT count(*) AS got FROM listed) b,
	(SELECT count(*) AS missing FROM (TABLE expected EXCEPT ALL TABLE listed) rest) c,
	gpu_count($arguments) AS counted;
SQL
}

# Returns the round's name, and the result of each comparison.
sub run_round
{
	my ($database, $round) = @_;
	my $graph = {
		id => (qw(int8 text int2 uuid))[ $round % 4 ],
		label => pick(qw(int2 text uuid)),
		bipartite => $round % 5 == 0 ? 1 : 0,
		partitioned => $round % 3 == 0,
		partial => chance(0.3),
	};
	my $script = "CREATE SCHEMA round_$round; SET search_path = round_$round, public;" . create_graph($graph);
	for (1 .. 5)
	{
		$script .= 'BEGIN;' . change_graph($graph) . pick('', 'COMMIT; BEGIN;');
		$script .= comparison(random_pattern($graph)) for 1 .. 6;
		$script .= pick('COMMIT;', 'ROLLBACK;', 'COMMIT; VACUUM edges, vertices;');
	}
	my $name = "round $round: " . join ', ', map { "$_ $graph->{$_}" } grep { $graph->{$_} } sort keys %$graph;
	return [ $name, split /\n/, $node->safe_psql($database, $script) ];
}

my $matched = 0;
for my $round (spread_rounds($node, [ 1 .. 12 * scale() ], \&run_round))
{
	my ($name, @results) = @$round;
	$matched += grep { /^ok [1-9]/ } @results;
	is(join("\n", grep { !/^ok / } @results), '', $name);
}
cmp_ok($matched, '>', 120 * scale(), 'many patterns have matches');

done_testing();
