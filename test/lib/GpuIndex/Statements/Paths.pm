# Forms for paths: recursions, gpu_shortest_paths and Cypher's patterns, whose twins are recursive
# queries and joins.
package GpuIndex::Statements::Paths;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(comparison);
use GpuIndex::Statements::Grammar qw(form both some $script);
use GpuIndex::Statements::Graphs qw(may_match);
use GpuIndex::Statements::Queries qw(from_relation limited select_from sorted);
use GpuIndex::Statements::Scope qw(affordable constant parameter);
use GpuIndex::Statements::Types qw(draw quote type literal);
use List::Util qw(shuffle);

form from => 'recursion', 12, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 60);
	my $type = $script->{schema}{vertex};
	my $table = pick(qw(edges edges links roads trips));
	my ($near, $far) = shuffle qw(src dst);
	my $outer = pick(grep { $_->{type} eq $type } @{ $scope->{outer} });
	my $where = chance(0.3) ? ' WHERE id <> ' . ($outer ? $outer->{sql} : literal($type, 0)) : '';
	my $start = $outer && chance(0.7) ? "coalesce($outer->{sql}, " . literal($type, 0) . ')' : literal($type, 0);
	my $filters = join '',
	  some(pick(0, 0, 1, 2), sub { ' AND e.' . pick('label = 1', 'label IN (0, 2)', 'at > 3', 'label <> ' . constant('small')) });
	my ($first, $next, $bound) = chance(0.4) ? (', 0', ', r.depth + 1', ' AND r.depth < ' . int rand 4) : ('') x 3;
	my @columns = ({ name => 'id', type => $type, end => 1 }, $next ? { name => 'depth', type => 'int8' } : ());
	my $list = $next ? 'id, depth::bigint' : 'id';
	my $names = join ', ', map { $_->{name} } @columns;

	($list, @columns) = (pick('count(*)', 'count(DISTINCT id)') . ' AS n', { name => 'n', type => 'int8' }) if chance(0.3);
	return from_relation({ rows => 40, columns => \@columns },
			"(WITH RECURSIVE r ($names) AS (SELECT $start$first UNION SELECT e.$far$next "
		  . "FROM r JOIN $table e ON e.$near = r.id$bound$filters) SELECT $list FROM r$where)");
};

# No cheapest path has more steps than the table has vertices.
sub shortest_paths
{
	my $type = $script->{schema}{vertex};
	my ($table, $source, $most) = (pick(qw(edges links roads)), literal($type, 0), chance(0.5) ? int rand 4 : undef);
	my $weighted = $script->{schema}{named}{$table}{includes} && chance(0.5);
	my $direction = pick(qw(out in both));
	my %steps = (out => 'VALUES (src, dst)', in => 'VALUES (dst, src)', both => 'VALUES (src, dst), (dst, src)');
	my $arguments = join ', ', "'${table}_all'", $source, "direction => '$direction'",
	  defined $most ? "max_steps => $most" : (), $weighted ? "weight => 'at'" : ();
	my $from = from_relation(
		{ rows => 30, columns => [ { name => 'steps', type => 'int4' }, { name => 'cost', type => 'float8' } ] }, '');

	$most //= "(SELECT count(DISTINCT src) + count(DISTINCT dst) FROM $table)";
	$from->{sql} = both(
		"gpu_shortest_paths($arguments) $from->{alias}",
		"(WITH RECURSIVE r (id, steps, cost) AS (SELECT $source, 0, 0::float8 UNION ALL "
		  . '(SELECT far, steps + 1, cost FROM (SELECT DISTINCT ON (far) far, steps, cost + '
		  . ($weighted ? 'at' : 1)
		  . " AS cost FROM r, $table, LATERAL ($steps{$direction}) step (near, far) "
		  . "WHERE near = r.id AND far IS NOT NULL AND steps < $most ORDER BY 1, 3) cheapest)) "
		  . "SELECT DISTINCT ON (id) steps, cost FROM r ORDER BY id, cost, steps) $from->{alias}");
	return $from;
}

form from => 'gpu_shortest_paths', 6, sub { may_match(@_) ? shortest_paths() : undef };

# The engine leaves out the rows that a LIMIT, an extreme or a comparison cannot want, and counts by steps.
form query => 'first rows of gpu_shortest_paths', 10, sub {
	return unless may_match(@_);
	my $from = shortest_paths();
	my @columns = shuffle @{ $from->{columns} };
	my $bound = sub {
		my $column = pick(@columns);
		my $type = type($column->{type})->{sql};
		my @values = (-1, 0, 1, 1, 2, 2, 3, 6, $type eq 'float8' ? qw(-0 1.5 Infinity -Infinity NaN) : 2**31 - 1);
		return join comparison(), shuffle $column->{sql}, parameter($type, sub { "'" . pick(@values) . "'::$type" });
	};
	my $source = "FROM $from->{sql}" . (chance(0.5) ? ' WHERE ' . join ' AND ', some(pick(1, 1, 2), $bound) : '');
	my $count = { sql => 'count(*)', type => 'int8' };
	my $shape = pick(qw(all any best extreme count count groups));

	$columns[0]{descending} = chance(0.5);
	return select_from(\@columns, $source, 30) if $shape eq 'all';
	return select_from([$count], $source . pick('', '', ' HAVING count(*) > 1'), 1) if $shape eq 'count';
	return select_from([ $columns[0], $count ], "$source GROUP BY 1", 10) if $shape eq 'groups';
	return limited(select_from([ { sql => '1', type => 'small' } ], $source, 30)) if $shape eq 'any';
	return limited(sorted(select_from(\@columns, $source, 30))) if $shape eq 'best';
	return select_from([ { sql => pick(qw(min max)) . "($columns[0]{sql})", type => $columns[0]{type} } ], $source, 1);
};

# The twin's rows for one edge of a chain: its left and right ends, and the keys of the rows it uses.
sub edge_rows
{
	my ($table, $edge) = @_;
	my $rows = "ARRAY[(tableoid, ctid)::text] AS used, at FROM $table WHERE (src, dst) IS NOT NULL $edge->{condition}";
	my @ways = (
		$edge->{right} || !$edge->{left} ? "SELECT src AS l, dst AS r, $rows" : (),
		$edge->{right} ? () : "SELECT dst AS l, src AS r, $rows" . ($edge->{left} ? '' : ' AND src <> dst'));
	my $steps = join ' UNION ALL ', @ways;
	my $later = !$edge->{timed} ? 'true' : $edge->{left} ? 'step.at < trail.at' : 'step.at > trail.at';

	return $steps if $edge->{most} == 1;
	return "WITH RECURSIVE step AS ($steps), trail AS (TABLE step UNION ALL "
	  . 'SELECT trail.l, step.r, trail.used || step.used, step.at FROM trail JOIN step ON step.l = trail.r '
	  . "WHERE NOT trail.used && step.used AND $later AND cardinality(trail.used) < $edge->{most}) TABLE trail";
}

# Time order keeps long paths few. More than 8 steps take a search.
sub chain_edge
{
	my ($edges) = @_;
	my $arrow = pick(([ right => '>' ]) x 3, [ left => '<' ], $edges > 3 && chance(0.7) ? () : []);
	my $edge = { most => 1, condition => '', detail => '', @$arrow };

	if (chance($edges > 3 ? 0.05 : 0.3))
	{
		$edge->{timed} = $edges > 1 || chance(0.6);
		$edge->{most} = $edge->{timed} ? pick(2, 3, 9) : 2;
		$edge->{detail} = "*1..$edge->{most}" . ($edge->{timed} ? ' ORDER BY at' : '');
	}
	elsif (chance(0.1))
	{
		my $label = draw('small');
		@$edge{qw(detail condition)} = ("{label: $label}", "AND label = $label");
	}
	return $edge;
}

# A chain of edges, which may branch, between vertices v0, v1 and so on, and the FROM and WHERE of its twin.
sub chain
{
	my ($table, $length) = @_;
	my ($pattern, $from, $used, @ids) = ('(v0)', '', "'{}'::text[]", 'e1.l');

	for my $number (1 .. $length)
	{
		my $edge = chain_edge($length);
		my $start = chance(0.3) ? int rand $number : $number - 1;

		$pattern .= ", (v$start)" if $start < $number - 1;
		$pattern .= ($edge->{left} // '') . "-[$edge->{detail}]-" . ($edge->{right} // '') . "(v$number)";
		$from .= $number > 1 ? ' JOIN ' : '';
		$from .= '(' . edge_rows($table, $edge) . ") e$number";
		$from .= " ON e$number.l = $ids[$start] AND NOT e$number.used && ($used)" if $number > 1;
		$used .= " || e$number.used";
		push @ids, "e$number.r";
	}
	return ($pattern, $from, @ids);
}

# Long chains have join searches of their own. Unless its arguments are constants, a call plans a query.
form from => 'cypher', 12, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 150);
	my ($table, $type) = (pick(qw(edges links roads)), $script->{schema}{vertex});
	my $is_sparse = $scope->{depth} == 0 && $table ne 'roads' && $script->{schema}{named}{$table}{rows} <= 16;
	my $length = pick(1, 1, 2, 2, 2, 3, $is_sparse ? (7, 7, 8, 12) : ());
	my ($pattern, $joins, @ids) = chain($table, $length);
	my $mode = pick(("'cypher'") x 3, "(SELECT 'cypher')");
	my ($arguments, $where, $cast) = ("'${table}_all', '$pattern', mode => $mode", '', type($type)->{sql});
	my @shown = (0, $length);

	if ($length > 2 || chance(0.3))
	{
		my ($vertex, @bound) = (int rand @ids, some(pick(1, 1, 2), sub { draw($type) }));
		$arguments .= ', bind => ' . quote(qq({"v$vertex": [) . join(', ', map { $type =~ /^int/ ? $_ : qq("$_") } @bound) . ']}');
		$where = " WHERE $ids[$vertex] IN (" . join(', ', map { quote($_) } @bound) . ')';
	}
	my $from =
	  from_relation({ rows => 150, columns => [ map { +{ name => "v$_", type => $type, end => 1 } } @shown ] }, '');
	my ($definitions, $list) = (join(', ', map { "v$_ $cast" } @shown), join ', ', map { "$ids[$_] AS v$_" } @shown);

	$from->{sql} = both("gpu_match($arguments) $from->{alias} ($definitions)", "(SELECT $list FROM $joins$where) $from->{alias}");
	return $from;
};

1;
