# mode => 'cypher' against a matcher that tries every row for every step, on multigraphs with loops.
use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Rounds qw(spread_rounds);
use GpuIndex::Test qw(new_node scale);
use List::Util qw(all any min uniq);
use Test::More;

my $VERTICES = 5;

my $node = new_node('graph_cypher', conf => 'jit = off');

sub maybe_null
{
	my ($count) = @_;
	return chance(0.05) ? undef : int rand $count;
}

# Labels are a column, or else the tables e, which has label 0, and l1.
sub random_graph
{
	my @rows = map {
		{ n => $_, src => maybe_null($VERTICES), dst => maybe_null($VERTICES), label => int rand 2, at => maybe_null(6), w => int rand 2 }
	} 1 .. 3 + rand 5;
	return { rows => \@rows, tables => chance(0.3), type => pick(qw(int int text)), people => [ map { [ $_, int rand 2 ] } grep { chance(0.7) } 0 .. $VERTICES ] };
}

sub create_graph
{
	my ($graph) = @_;
	my $columns = "n int, src $graph->{type}, dst $graph->{type}, label int, at int, w int";
	my $storage = chance(0.3) ? 'PARTITION BY HASH (n);' . join '', map { "CREATE TABLE e$_ PARTITION OF e FOR VALUES WITH (MODULUS 2, REMAINDER $_);" } 0, 1 : ';';
	my $sql = "SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public;"
	  . "CREATE TABLE e ($columns) $storage CREATE TABLE l1 ($columns); CREATE TABLE people (id $graph->{type}, label int);";

	$sql .= sprintf 'INSERT INTO %s VALUES (%s);', $graph->{tables} && $_->{label} ? 'l1' : 'e', join ', ', map { $_ // 'NULL' } @{$_}{qw(n src dst label at w)}
	  for @{ $graph->{rows} };
	$sql .= "INSERT INTO people VALUES ($_->[0], $_->[1]);" for @{ $graph->{people} };
	$sql .= "CREATE INDEX ON $_ USING gpu_graph (src, dst" . ($graph->{tables} ? '' : ', label') . ') INCLUDE (at);' for qw(e l1);
	return "$sql CREATE INDEX ON people USING gpu_graph (id, label);\n";
}

sub random_edge
{
	my ($graph, $shortest) = @_;
	my $edge = { way => pick(1, 1, -1, 0), labels => pick([], [], [0], [1], [ 0, 1 ]), w => chance(0.15) ? 1 : undef };

	$edge->{lengths} = $shortest ? pick([ 0, '' ], [ 1, '' ], [ 1, 2 ])
	  : pick(undef, undef, undef, [ 0, 1 ], [ 1, 2 ], [ 2, 2 ], [ 1, 3 ], [ 0, '' ], [ 2, '' ], [ 0, 0 ]);
	@{$edge}{qw(timed window)} = (1, pick(undef, 2)) if !$shortest && $edge->{lengths} && chance(0.4);
	$edge->{has_rows} = !$graph->{tables} || @{ $edge->{labels} } < 2;
	return $edge;
}

sub random_pattern
{
	my ($graph) = @_;
	my (@paths, $count);

	for (1 .. pick(1, 1, 2))
	{
		my $selector = pick(('') x 4, 'shortestPath', 'allShortestPaths');
		my @edges = map { random_edge($graph, $selector) } 1 .. ($selector ? 1 : pick(0, 1, 1, 2, 2));
		$_->{name} = 'r' . $count++ for @edges;
		push @paths, { name => "p$_", selector => $selector, edges => \@edges, vertices => [ map { pick(qw(a b c d)) } 0 .. @edges ] };
	}
	my @names = uniq sort map { @{ $_->{vertices} } } @paths;
	return {
		paths => \@paths, names => \@names, people => chance(0.3),
		bind => { map { $_ => [ map { int rand $VERTICES + 2 } 1 .. pick(1, 1, 3) ] } grep { chance(0.25) } @names } };
}

sub edge_text
{
	my ($graph, $edge) = @_;
	my $labels = join '|', map { $graph->{tables} ? (qw(e l1))[$_] : $_ } @{ $edge->{labels} };
	my ($lengths, $gql) = ($edge->{lengths}, chance(0.3));
	my $detail = $edge->{name} . ($labels ne '' ? ":$labels" : '') . ($lengths && !$gql ? '*' . join '..', @$lengths : '')
	  . ($edge->{w} ? ' {w: 1}' : '') . ($edge->{timed} ? ' ORDER BY at' : '') . ($edge->{window} ? " WITHIN $edge->{window}" : '');

	return ($edge->{way} < 0 ? '<' : '') . "-[$detail]-" . ($edge->{way} > 0 ? '>' : '') . ($lengths && $gql ? '{' . join(',', @$lengths) . '}' : '');
}

# With a table of vertices, a must have label 1 there, and b label 0 as a property.
sub pattern_text
{
	my ($graph, $pattern) = @_;
	my %tests = $pattern->{people} ? (a => ':1', b => ' {label: 0}') : ();

	return join ', ', map {
		my $path = $_;
		my @vertices = map { "($_" . ($tests{$_} // '') . ')' } @{ $path->{vertices} };
		my $chain = join '', $vertices[0], map { edge_text($graph, $path->{edges}[ $_ - 1 ]) . $vertices[$_] } 1 .. $#vertices;
		"$path->{name} = " . ($path->{selector} ? "$path->{selector}($chain)" : $chain)
	} @{ $pattern->{paths} };
}

sub edge_rows
{
	my ($graph, @labels) = @_;
	@labels = $graph->{tables} ? 0 : (0, 1) unless @labels;
	return grep { my $row = $_; defined $row->{src} && defined $row->{dst} && any { $_ == $row->{label} } @labels } @{ $graph->{rows} };
}

sub in_time_order
{
	my ($edge, @rows) = @_;
	my @times = map { $_->{at} } $edge->{way} < 0 ? reverse @rows : @rows;

	return (all { defined } @times) && (all { $times[$_] > $times[ $_ - 1 ] } 1 .. $#times) && !($edge->{window} && @times && $times[-1] - $times[0] > $edge->{window});
}

# The ways to go on from a trail, which is its ids and its rows, and the trail itself if it is long enough.
sub trails
{
	my ($graph, $edge, $ids, $rows) = @_;
	my ($least, $most) = @{ $edge->{lengths} // [ 1, 1 ] };
	my @found = @$rows >= $least && (!$edge->{timed} || in_time_order($edge, @$rows)) ? [ $ids, $rows ] : ();

	return @found if $most ne '' && @$rows == $most;
	for my $row (edge_rows($graph, @{ $edge->{labels} }))
	{
		next if ($edge->{w} && !$row->{w}) || any { $_ == $row } @$rows;
		my @ends = (($edge->{way} >= 0 && $row->{src} == $ids->[-1] ? $row->{dst} : ()), ($edge->{way} <= 0 && $row->{dst} == $ids->[-1] ? $row->{src} : ()));
		push @found, trails($graph, $edge, [ @$ids, $_ ], [ @$rows, $row ]) for uniq @ends;
	}
	return @found;
}

# Each match of one edge between two ids. Any one of the shortest paths will do, so it counts by its length.
sub edge_matches
{
	my ($graph, $edge, $selector, $from, $to) = @_;
	my @trails = grep { $_->[0][-1] == $to } @{ $edge->{from}{$from} //= [ trails($graph, $edge, [$from], []) ] };

	return @trails unless $selector && @trails;
	my $least = min map { scalar @{ $_->[1] } } @trails;
	@trails = grep { @{ $_->[1] } == $least && ($from != $to || $least == 0) } @trails;
	return $selector eq 'shortestPath' && @trails ? $trails[0] : @trails;
}

sub assignments
{
	my ($graph, $pattern) = @_;
	my @labels = $graph->{tables} && !(any { any { $_ } @{ $_->{labels} } } map { @{ $_->{edges} } } @{ $pattern->{paths} }) ? 0 : (0, 1);
	my @people = $pattern->{people} ? @{ $graph->{people} } : ();
	my @ids = uniq((map { @{$_}{qw(src dst)} } edge_rows($graph, @labels)), map { $_->[0] } @people);
	my %labels = $pattern->{people} ? (a => 1, b => 0) : ();
	my @all = ({});

	for my $name (@{ $pattern->{names} })
	{
		my @fit = grep { my $id = $_; (any { $_ == $id } @{ $pattern->{bind}{$name} // [$id] }) && (!defined $labels{$name} || any { $_->[0] == $id && $_->[1] == $labels{$name} } @people) } @ids;
		@all = map { my $before = $_; map { +{ %$before, $name => $_ } } @fit } @all;
	}
	return @all;
}

# A match is the rows that it has used, and the text of each variable.
sub extend
{
	my ($graph, $path, $step, $match) = @_;
	my $edge = $path->{edges}[$step];
	my @extended;

	for my $trail (edge_matches($graph, $edge, $path->{selector}, @{$match}{ @{ $path->{vertices} }[ $step, $step + 1 ] }))
	{
		my @used = (@{ $match->{used} // [] }, $path->{selector} ? () : @{ $trail->[1] });
		my ($ids, $rows) = ([ @{ $trail->[0] }[ 1 .. $#{ $trail->[0] } ] ], [ map { $_->{n} } @{ $trail->[1] } ]);
		next if uniq(@used) < @used;
		push @extended, { %$match, used => \@used, $edge->{name} => "@$rows", $path->{name} => join ' ', $match->{ $path->{name} }, @$ids };
	}
	return @extended;
}

sub matches
{
	my ($graph, $pattern) = @_;
	my @matches = assignments($graph, $pattern);

	for my $path (@{ $pattern->{paths} })
	{
		$_->{ $path->{name} } = $_->{ $path->{vertices}[0] } for @matches;
		for my $step (0 .. $#{ $path->{edges} })
		{
			@matches = map { extend($graph, $path, $step, $_) } @matches;
		}
	}
	return @matches;
}

# Each is a name, a type, an expression for its text, and whether only the number of its words counts.
sub columns
{
	my ($graph, $pattern) = @_;
	my @columns = map { [ $_, $graph->{type}, $_ ] } @{ $pattern->{names} };

	for my $path (@{ $pattern->{paths} })
	{
		my $any = $path->{selector} eq 'shortestPath';
		push @columns, [ $path->{name}, "$graph->{type}\[]", $any ? "cardinality($path->{name})" : "array_to_string($path->{name}, ' ')", $any ];
		for my $edge (grep { $_->{has_rows} && chance(0.6) } @{ $path->{edges} })
		{
			my ($name, $table) = ($edge->{name}, $graph->{tables} && "@{ $edge->{labels} }" eq '1' ? 'l1' : 'e');
			my $numbers = $any ? "cardinality($name)" : "array_to_string(ARRAY(SELECT n FROM unnest($name)), ' ')";
			push @columns, $edge->{lengths} ? [ $name, "$table\[]", $numbers, $any ] : [ $name, $table, "($name).n" ];
		}
	}
	return @columns;
}

# Returns the statements, and what they should give.
sub check
{
	my ($graph) = @_;
	my $pattern = random_pattern($graph);
	my @matches = matches($graph, $pattern);
	return check($graph) if @matches > 2000;
	my @columns = columns($graph, $pattern);
	my $bind = join ', ', map { qq{"$_": [} . join(', ', @{ $pattern->{bind}{$_} }) . ']' } sort keys %{ $pattern->{bind} };
	my $text = pattern_text($graph, $pattern);

	# A pattern that is not a constant runs as a query of its own.
	my $arguments = join ', ', "'e'", chance(0.7) ? "'$text'" : "(SELECT '$text')", "mode => 'cypher'", "bind => '{$bind}'", $pattern->{people} ? "vertices => 'people'" : ();
	my @rows = map { my $match = $_; join '/', map { $_->[3] ? scalar(() = $match->{ $_->[0] } =~ /\d+/g) : $match->{ $_->[0] } } @columns } @matches;
	my $sql = sprintf q{SELECT gpu_count(%s) || ':' || coalesce(string_agg(x, ',' ORDER BY x COLLATE "C"), '') FROM (SELECT concat_ws('/', %s) AS x FROM gpu_match(%s) m (%s)) t;},
	  $arguments, join(', ', map { $_->[2] } @columns), $arguments, join ', ', map { "$_->[0] $_->[1]" } @columns;
	return [ $sql, @matches . ':' . join ',', sort @rows ];
}

# Returns the first wrong answer after what repeats it, or an empty string.
sub first_wrong
{
	my ($database) = @_;
	my $graph = random_graph();
	my @checks = map { check($graph) } 1 .. 12;
	my $settings = chance(0.5) ? 'SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET cpu_operator_cost = 1000;' : '';
	my @answers = split /\n/, $node->safe_psql($database, create_graph($graph) . $settings . join "\n", map { $_->[0] } @checks);
	my ($wrong) = grep { $answers[$_] ne $checks[$_][1] } 0 .. $#checks;
	return defined $wrong ? join "\n", create_graph($graph), @{ $checks[$wrong] }, $answers[$wrong] : '';
}

my @wrong = spread_rounds($node, [ 1 .. 12 * scale() ], \&first_wrong);
is($wrong[ $_ - 1 ], '', "graph $_") for 1 .. 12 * scale();

done_testing();
