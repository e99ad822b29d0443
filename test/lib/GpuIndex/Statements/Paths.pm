# Forms for paths: recursions, gpu_shortest_paths and Cypher's patterns, whose twins are recursive
# queries and joins.
package GpuIndex::Statements::Paths;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(comparison);
use GpuIndex::Statements::Grammar qw(form alias both some $script);
use GpuIndex::Statements::Graphs qw(may_match);
use GpuIndex::Statements::Groups qw(grouping measure);
use GpuIndex::Statements::Queries qw(from_relation limited select_from sorted);
use GpuIndex::Statements::Scope qw(affordable constant local_scope parameter with_from);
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
	my $id_type = $type eq 'int4' ? 'int8' : type($type)->{sql};

	$most //= "(SELECT count(DISTINCT src) + count(DISTINCT dst) FROM $table)";
	$from->{sql} = both(
		"gpu_shortest_paths($arguments) $from->{alias}",
		"(WITH RECURSIVE r (id, steps, cost) AS (SELECT $source, 0, 0::float8 UNION ALL "
		  . '(SELECT far, steps + 1, cost FROM (SELECT DISTINCT ON (far) far, steps, cost + '
		  . ($weighted ? 'at' : 1)
		  . " AS cost FROM r, $table, LATERAL ($steps{$direction}) step (near, far) "
		  . "WHERE near = r.id AND far IS NOT NULL AND steps < $most ORDER BY 1, 3) cheapest)) "
		  . "SELECT DISTINCT ON (id) id::$id_type, steps, cost FROM r ORDER BY id, cost, steps) $from->{alias}");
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

# Counts by steps answer any aggregate of that column.
form query => 'aggregates of gpu_shortest_paths', 12, sub {
	my ($outer) = @_;
	return unless may_match($outer);
	my $from = shortest_paths();
	my ($steps, $cost) = map { $_->{sql} } @{ $from->{columns} };
	my $scope = local_scope(with_from($outer, { %$from, columns => [ { sql => $steps, type => 'small' } ] }));
	my $test = sub { pick(($steps) x 4, "$steps % 2", $cost) . ' ' . comparison() . ' ' . constant('small') };
	my $of_cost = sub { +{ sql => pick(qw(sum avg avg min max)) . "($cost)", type => 'float8' } };
	my $of_any = sub { +{ sql => 'count(' . pick('*', $cost, "$from->{alias}.id") . ')', type => 'int8' } };
	my $costs = chance(0.25);
	my @keys = map { +{ sql => $_, type => 'small' } } (shuffle $steps, "($steps / 2)")[ 0 .. pick(-1, -1, -1, 0, 0, 1) ];
	my ($groups, @grouping) = grouping(@keys);
	my @measures = some(pick(1, 1, 2, 3), sub { chance(0.2) ? $of_any->() : $costs ? $of_cost->() : measure($scope) });
	my $where = join ' AND ', 'true', some(pick(0, 0, 0, 1, 2), $test);
	my $having = chance(0.2) ? " HAVING sum($steps) " . comparison() . ' ' . constant('small') : '';

	return select_from([ @keys, @grouping, @measures ], "FROM $from->{sql} WHERE $where$groups$having", 20);
};

# Ways to hold an id of a type to some values. Each is a join, or a condition for WHERE.
sub binding
{
	my ($scope, $id, $type) = @_;
	my ($other, $value) = (alias(), sub { constant($type) });
	my $outer = pick(grep { $_->{type} eq $type } @{ $scope->{outer} });
	my $label = 'label ' . comparison() . ' ' . draw('small');
	my @forms = (
		sub { +{ where => join ' = ', shuffle $id, $outer ? $outer->{sql} : $value->() } },
		sub { +{ where => "$id IN (" . join(', ', some(3, $value)) . ')' } },
		sub { +{ where => "$id " . pick('= ANY', '= ANY', '= ALL', '<> ANY') . ' (ARRAY[' . join(', ', some(2, $value)) . '])' } },
		sub { +{ where => "$id " . pick('IN', 'IN', 'NOT IN') . " (SELECT vertex FROM people WHERE $label)" } },
		sub { +{ where => "$id = (SELECT vertex FROM people ORDER BY 1 LIMIT 1)" } },
		sub { +{ where => "($id " . comparison() . ' ' . $value->() . pick('', " OR $id IS NULL") . ')' } });

	return pick(@forms)->() if chance(0.5);
	my $rows = join '), (', some(pick(1, 3), sub { literal($type, 0.1) . ', ' . draw('small') });
	my $partner = pick('people', 'people', "(SELECT * FROM people WHERE $label)", "(SELECT * FROM (VALUES ($rows)) v (vertex, label))");

	return { partner => "$partner $other", kind => pick(('') x 4, qw(LEFT LEFT RIGHT FULL)),
		on => "$other.vertex = $id" . pick('', " AND $other.$label", " AND $id = " . $value->()) };
}

# A FROM and a WHERE that bind some of an item's ids.
sub bound_source
{
	my ($scope, $item, $type, @ids) = @_;
	my @conditions = ('true');

	for my $binding (map { binding($scope, $_, $type) } @ids)
	{
		push @conditions, $binding->{where} // ();
		next if $binding->{where};
		$item = '(' . join(" $binding->{kind} JOIN ", shuffle $item, $binding->{partner}) . " ON $binding->{on})";
	}
	return "FROM $item WHERE " . join ' AND ', @conditions;
}

# A nested loop may give the search its target.
form query => 'bound ids of gpu_shortest_paths', 8, sub {
	my ($scope) = @_;
	return unless may_match($scope);
	my $from = shortest_paths();
	my $source = bound_source($scope, $from->{sql}, $script->{schema}{vertex}, ("$from->{alias}.id") x pick(1, 1, 2));

	return select_from($from->{columns}, $source, 30);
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

# The pattern of a path that a search or several joins find, and the twin's query for its ends l and r.
sub long_path
{
	my ($table, @maps) = @_;
	my $edge = { condition => '', @{ pick([ right => '>' ], [ left => '<' ], []) }, @{ pick(([ most => 9, timed => 1 ]) x 2, [ most => 2 ]) } };
	my ($least, $shortest) = (pick(0, 1, 1), !$edge->{timed} && chance(0.6));
	my ($from, $to) = map { defined $_ ? " {at: $_}" : '' } @maps;
	my $pattern = "(l$from)" . ($edge->{left} // '') . "-[*$least..$edge->{most}" . ($edge->{timed} ? ' ORDER BY at' : '') . ']-' . ($edge->{right} // '') . "(r$to)";
	my $paths = ($shortest ? 'SELECT DISTINCT' : 'SELECT') . ' l, r FROM (' . edge_rows($table, $edge) . ') p WHERE ' . ($shortest ? 'l <> r' : 'true');

	$paths .= ' AND at IS NOT NULL' if $edge->{timed};
	$paths .= " UNION ALL SELECT id, id FROM (SELECT unnest(ARRAY[src, dst]) FROM $table WHERE (src, dst) IS NOT NULL"
	  . ' UNION SELECT vertex FROM people WHERE vertex IS NOT NULL) v (id)' if $least == 0;
	$paths = "SELECT * FROM ($paths) p WHERE " . qw(l r)[$_] . " IN (SELECT vertex FROM people WHERE at = $maps[$_])" for grep { defined $maps[$_] } 0, 1;
	return ($shortest ? "shortestPath($pattern)" : $pattern, $paths);
}

# What the caller requires of a path's ends decides where its search starts, and from which ids.
form query => 'bound ends of a Cypher path', 16, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 150);
	my ($table, $type) = (pick(qw(edges links roads)), $script->{schema}{vertex});
	my ($pattern, $paths) = long_path($table, some(2, sub { chance(0.15) ? draw('small') : undef }));
	my $cast = chance(0.3) && { int4 => 'int8', node => 'varchar' }->{$type} || type($type)->{sql};
	my $from = from_relation({ rows => 150, columns => [ map { +{ name => $_, type => $type, end => 1 } } qw(l r) ] }, '');
	my $item = both("gpu_match('${table}_all', '$pattern', mode => 'cypher', vertices => 'people') $from->{alias} (l $cast, r $cast)", "($paths) $from->{alias}");
	my @columns = map { +{ %$_, sql => "$_->{sql}::" . type($type)->{sql} } } @{ $from->{columns} };

	$item = "(SELECT * FROM $item) $from->{alias}" if chance(0.15);
	return select_from(\@columns, bound_source($scope, $item, $type, some(pick(1, 1, 2), sub { pick(@{ $from->{columns} })->{sql} })), 150);
};

1;
