# Forms for graphs: joins that GpuJoin may take, and patterns for gpu_match and gpu_count, whose
# twins try every assignment of vertices.
package GpuIndex::Statements::Graphs;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(comparison);
use GpuIndex::Statements::Grammar qw(form both some $script);
use GpuIndex::Statements::Queries qw(from_relation select_from);
use GpuIndex::Statements::Scope qw(affordable column column_of constant);
use GpuIndex::Statements::Types qw(type literal);
use List::Util qw(any shuffle);

our @EXPORT_OK = qw(edge_join may_match pattern gpu_match);

sub edge_table
{
	return from_relation(
		$script->{schema}{named}{ pick(qw(edges edges edges edges links links wide roads trips people)) });
}

sub end_of
{
	my ($from) = @_;
	my $end = pick(grep { $_->{end} } @{ $from->{columns} }) or return;
	return $end->{sql};
}

# Ties one or both ends of a table to a join, and perhaps narrows its rows.
sub ties
{
	my ($table, $join, $ends) = @_;
	my @ends = grep { defined } (shuffle grep { $_->{end} } @{ $table->{columns} })[ 0 .. $ends - 1 ];
	my @filters =
	  ('label = 1', 'label IN (0, 2)', 'at > 3', 'at IS NULL', 'at < 0', 'label = ' . constant('small'));

	return join ' AND ', (map { "$_->{sql} = " . end_of($join) } @ends),
	  chance(0.5) ? "$table->{alias}." . pick(@filters) : ();
}

sub extend
{
	my ($join, $kind) = @_;
	my $table = edge_table();
	my $ends = pick(1, 1, 1, 2);

	$join->{sql} = "($join->{sql} $kind $table->{sql} ON " . ties($table, $join, $ends) . ')';
	$join->{rows} *= $table->{rows} / 8 if $ends == 1;
	return $table;
}

sub edge_join
{
	my $join = edge_table();

	push @{ $join->{columns} }, @{ extend($join, 'JOIN')->{columns} } for 1 .. pick(1, 1, 1, 2, 2, 3);
	return $join if chance(0.8);
	my $optional = extend($join, 'LEFT JOIN');
	$join->{where} = [ pick(end_of($optional), "$optional->{alias}.at") . ' IS NULL' ] if chance(0.4);
	push @{ $join->{columns} }, @{ $optional->{columns} } if chance(0.2);
	return $join;
}

form from => 'join of edges', 40, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 30) || $script->{joins} <= 0;
	$script->{joins} -= 2;
	my $join = edge_join();
	return affordable($scope, $join->{rows} / 2) ? $join : undef;
};

# Such a subquery has parameters of its own, which the two sides of a switch must not share.
form from => 'edges from a subquery', 6, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 30) || $script->{joins} <= 0;
	$script->{joins} -= 2;
	my ($join, $listed, $other) = (edge_join(), edge_table(), edge_table());
	my $ids = 'SELECT ' . end_of($listed) . " AS id FROM $listed->{sql} WHERE $listed->{alias}.at =";
	my $alias = "$listed->{alias}_ids";

	$ids = pick("$ids (SELECT max($other->{alias}.at) FROM $other->{sql})",
		"SELECT id FROM (VALUES (1), (4)) times (at), LATERAL ($ids times.at OFFSET 0) found");
	$join->{sql} = "($join->{sql} JOIN ($ids OFFSET 0) $alias ON $alias.id = " . end_of($join) . ')';
	return affordable($scope, $join->{rows} / 2) ? $join : undef;
};

form condition => 'edge', 10, sub {
	my ($scope) = @_;
	return unless end_of($scope) && $scope->{depth} < 3;
	my $table = edge_table();
	return
		'('
	  . pick('', 'NOT ')
	  . "EXISTS (SELECT FROM $table->{sql} WHERE "
	  . ties($table, $scope, pick(1, 2)) . '))';
};

form condition => 'two ends', 8, sub {
	my ($scope) = @_;
	return unless end_of($scope);
	return '(' . end_of($scope) . ' ' . pick(qw(= <> <> < <= > >=)) . ' ' . end_of($scope) . ')';
};

form condition => 'arithmetic across tables', 5, sub {
	my ($scope) = @_;
	return unless end_of($scope);
	my @sides = map { (column_of($scope, 'small') // return)->{sql} } 1, 2;
	my $shape = pick(
		'%s > %s', '%s >= 0.9 * %s', '%s * 0.5 <= %s::numeric', '%s::text > %s::text', '%s <> %s',
		'(%s - 4)::real >= -%s::float8', '%s = %s + 1');
	return sprintf "($shape)", @sides;
};

form condition => 'values across tables', 8, sub {
	my ($scope) = @_;
	my @values = shuffle grep { ($_->{name} // '') eq 'x' } @{ $scope->{columns} };
	return if $script->{theme} ne 'graph' || @values < 2 || $values[0]{type} ne $values[1]{type};
	my $collation = $values[0]{type} eq 'tag' ? pick('', ' COLLATE caseless', ' COLLATE "en-x-icu"') : '';
	return "($values[0]{sql} " . comparison() . " $values[1]{sql}$collation)";
};

form from => 'cycle', 8, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 100) || $script->{joins}-- <= 0;
	my @tables = some(pick(3, 4, 4, 5),
		sub { from_relation($script->{schema}{named}{ pick(qw(edges edges links wide)) }) });

	return {
		sql => '(' . join(' CROSS JOIN ', map { $_->{sql} } @tables) . ')',
		columns => [ map { @{ $_->{columns} } } @tables ], rows => 100,
		where => [ map { "$tables[$_]{alias}.src = $tables[$_ - 1]{alias}.dst" } 0 .. $#tables ] };
};

# A count over whole tables that only compares ids, which the engine can give without listing.
form query => 'bare count', 8, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || !affordable($scope, 100);
	my $join = edge_join();
	my @conditions =
	  (@{ $join->{where} // [] }, some(pick(0, 0, 1, 2), sub { end_of($join) . comparison() . end_of($join) }));
	my $where = @conditions ? ' WHERE ' . join ' AND ', @conditions : '';
	return select_from([ { sql => 'count(*)', type => 'int8' } ], "FROM $join->{sql}$where", 1);
};

sub labels
{
	return some(pick(1, 2, 3), sub { int rand 10 });
}

sub pattern_edge
{
	my ($pattern, $from, $to) = @_;
	my $edge = { from => $from, to => $to, directed => chance(0.75), labels => [] };

	$edge->{labels} = [ labels() ] if $pattern->{table} ne 'edges' && chance(0.25);
	$edge->{lengths} = pick([ 1, 2 ], [ 2, 2 ], [ 2, 4 ], [ 1, '' ], [ 3, '' ])
	  if !$pattern->{induced} && chance(0.15);
	return $edge;
}

sub pattern
{
	my ($scope) = @_;
	my @names = (qw(a b c d))[ 0 .. pick(1, 1, 2, 2, 2, 3) ];
	my $pattern = {
		table => pick(qw(edges links links roads)), names => \@names,
		mode => pick(qw(embeddings homomorphisms)),
		vertices => chance(0.2) };
	my @pairs = map { [ shuffle $names[$_], $names[ rand $_ ] ] } 1 .. $#names;
	my $outer = pick(grep { $_->{type} eq $script->{schema}{vertex} } @{ $scope->{outer} });

	$pattern->{induced} = $pattern->{mode} eq 'embeddings' && chance(0.15);
	push @pairs, [ pick(@names), pick(@names) ] if chance(0.3);
	$pattern->{edges} = [ map { pattern_edge($pattern, @$_) } @pairs ];
	$pattern->{edges}[0]{lengths} = [ 0, pick(0, 2, '') ] if !$pattern->{induced} && chance(0.1);
	$pattern->{labels} = $pattern->{vertices} && chance(0.7) ? [ labels() ] : [];
	$pattern->{bound} = [ some(pick(1, 1, 2), sub { literal($script->{schema}{vertex}, 0) }) ] if chance(0.3);
	$pattern->{bound} = [ "coalesce($outer->{sql}, " . literal($outer->{type}, 0) . ')' ] if $outer;
	return $pattern;
}

sub label_text
{
	my ($labels) = @_;
	return @$labels ? ':' . join '|', @$labels : '';
}

sub edge_text
{
	my ($edge) = @_;
	my $detail = label_text($edge->{labels}) . ($edge->{lengths} ? '*' . join '..', @{ $edge->{lengths} } : '');
	return
		"($edge->{from})-"
	  . ($detail ? "[$detail]-" : '')
	  . ($edge->{directed} ? '>' : '')
	  . "($edge->{to})";
}

# Vertex a is the one that may be bound, and b the one that may have labels.
sub arguments
{
	my ($pattern) = @_;
	my $text = join ', ', map { edge_text($_) } @{ $pattern->{edges} };
	my @arguments = ("mode => '$pattern->{mode}'");

	$text =~ s/\(b\)/'(b' . label_text($pattern->{labels}) . ')'/e;
	push @arguments, "vertices => 'people'" if $pattern->{vertices};
	push @arguments, 'induced => true' if $pattern->{induced};
	push @arguments, "bind => jsonb_build_object('a', ARRAY[" . join(', ', @{ $pattern->{bound} }) . '])'
	  if $pattern->{bound};
	return join ', ', "'$pattern->{table}_all'", "'$text'", @arguments;
}

sub labelled
{
	my ($labels) = @_;
	return @$labels ? ' AND label IN (' . join(', ', @$labels) . ')' : '';
}

# A query for the pairs of vertices that an edge or a path joins.
sub pairs_sql
{
	my ($table, $edge) = @_;
	my $rows = "FROM $table WHERE (src, dst) IS NOT NULL" . labelled($edge->{labels});
	my $steps = "SELECT src, dst $rows" . ($edge->{directed} ? '' : " UNION ALL SELECT dst, src $rows");
	my ($least, $most) = @{ $edge->{lengths} // return $steps };

	# Without an upper bound, all lengths from the lower one on are alike, so the walk ends.
	my $onward =
	  $most ne ''
	  ? "length + 1 FROM walk JOIN step ON step.src = walk.dst WHERE length < $most"
	  : "least(length + 1, $least) FROM walk JOIN step ON step.src = walk.dst";
	my $start = $least ? 'src, dst, 1 FROM step' : 'id, id, 0 FROM vertex';
	return "WITH RECURSIVE step AS ($steps), walk (src, dst, length) AS (SELECT $start"
	  . " UNION SELECT walk.src, step.dst, $onward) SELECT src, dst FROM walk WHERE length >= $least";
}

sub has_edge
{
	my ($pattern, $from, $to) = @_;
	return
	  any { "$_->{from}$_->{to}" eq "$from$to" || !$_->{directed} && "$_->{to}$_->{from}" eq "$from$to" }
	  @{ $pattern->{edges} };
}

# Only the first edge, between a and b, may be a path of no length.
sub may_stand_still
{
	my ($pattern) = @_;
	my $lengths = $pattern->{edges}[0]{lengths};
	return $lengths && $lengths->[0] == 0;
}

sub vertices_sql
{
	my ($pattern) = @_;
	my $ends = "SELECT DISTINCT unnest(ARRAY[src, dst]) FROM $pattern->{table} WHERE (src, dst) IS NOT NULL";

	return "$ends UNION SELECT vertex FROM people WHERE vertex IS NOT NULL" if $pattern->{vertices};
	return $ends unless $pattern->{bound} && may_stand_still($pattern);
	return "$ends UNION SELECT unnest(ARRAY[" . join(', ', @{ $pattern->{bound} }) . '])';
}

sub pair_conditions
{
	my ($pattern, $one, $other) = @_;
	my @conditions;

	push @conditions, "$one.id <> $other.id"
	  if $pattern->{mode} eq 'embeddings'
	  && $one lt $other
	  && !("$one$other" eq 'ab' && may_stand_still($pattern));
	push @conditions, "(($one.id, $other.id) IN (SELECT src, dst FROM $pattern->{table})) IS NOT TRUE"
	  if $pattern->{induced} && !has_edge($pattern, $one, $other);
	return @conditions;
}

# IS TRUE keeps each test a hashed subplan, which is quicker to plan than a join.
sub matches_sql
{
	my ($pattern, $list) = @_;
	my ($table, @names) = ($pattern->{table}, @{ $pattern->{names} });
	my $vertices = vertices_sql($pattern);
	my @conditions = map { "(($_->{from}.id, $_->{to}.id) IN (" . pairs_sql($table, $_) . ')) IS TRUE' }
	  @{ $pattern->{edges} };

	for my $name (@names)
	{
		push @conditions, map { pair_conditions($pattern, $name, $_) } @names;
	}
	push @conditions, 'b.id IN (SELECT vertex FROM people WHERE true' . labelled($pattern->{labels}) . ')'
	  if @{ $pattern->{labels} };
	push @conditions, 'a.id IN (' . join(', ', @{ $pattern->{bound} }) . ')' if $pattern->{bound};
	return
		"WITH vertex (id) AS ($vertices) SELECT $list FROM "
	  . join(', ', map { "vertex $_" } @names)
	  . ' WHERE '
	  . join ' AND ', @conditions;
}

# The item of FROM that gives some of a pattern's vertices.
sub gpu_match
{
	my ($pattern, @names) = @_;
	my $type = $script->{schema}{vertex};
	my $from =
	  from_relation({ rows => 60, columns => [ map { +{ name => $_, type => $type, end => 1 } } @names ] }, '');
	my $definitions = join ', ', map { "$_ " . type($type)->{sql} } @names;

	$from->{sql} = both(
		'gpu_match(' . arguments($pattern) . ") $from->{alias} ($definitions)",
		'(' . matches_sql($pattern, join ', ', map { "$_.id AS $_" } @names) . ") $from->{alias}");
	return $from;
}

sub gpu_count
{
	my ($pattern) = @_;
	return both('gpu_count(' . arguments($pattern) . ')', '(' . matches_sql($pattern, 'count(*)') . ')');
}

sub may_match
{
	my ($scope) = @_;
	return $script->{theme} eq 'graph' && affordable($scope, 60);
}

form from => 'gpu_match', 20, sub {
	my ($scope) = @_;
	return unless may_match($scope);
	my $pattern = pattern($scope);
	my @names = shuffle @{ $pattern->{names} };
	return gpu_match($pattern, @names[ 0 .. rand @names ]);
};

# The largest groups. Ties are broken by the id, or left in.
form from => 'best groups of gpu_match', 5, sub {
	my ($scope) = @_;
	return unless may_match($scope);
	my $pattern = pattern($scope);
	my $name = pick(@{ $pattern->{names} });
	my $matches = gpu_match($pattern, $name)->{sql};
	my $having = chance(0.2) ? ' HAVING count(*) % 2 = 1' : '';
	my $order = pick('DESC', 'DESC', 'DESC NULLS LAST', 'ASC');
	my $cut = 'FETCH FIRST ' . (1 + int rand 3) . ' ROWS';

	$cut = chance(0.7) ? ', 1 OFFSET ' . int(rand 3) . " $cut ONLY" : " $cut WITH TIES";
	return from_relation(
		{ rows => 4, columns => [ { name => 'id', type => $script->{schema}{vertex}, end => 1 }, { name => 'n', type => 'int8' } ] },
		"(SELECT $name AS id, count(*) AS n FROM $matches GROUP BY 1$having ORDER BY 2 $order$cut)");
};

form from => 'gpu_count', 4, sub {
	my ($scope) = @_;
	return unless may_match($scope);
	my $from =
	  from_relation({ rows => 1, columns => [ { name => 'n', type => 'int8' } ] }, gpu_count(pattern($scope)));

	# A scalar function's alias stands for its value, so it has no whole row to take a column from.
	return { %$from, sql => "$from->{sql} (n)",
		columns => [ { sql => "($from->{alias}.n)", type => 'int8' } ] };
};

form value => 'rows of a vertex', 2, sub {
	my ($scope) = @_;
	return if $script->{theme} ne 'graph' || $script->{restricted} || !affordable($scope, 10);
	my ($table, $id) = (pick(qw(edges links roads)), literal($script->{schema}{vertex}, 0));

	# Rows of different partitions share a ctid by chance.
	my $row = $table eq 'roads' ? '(tableoid, ctid)' : 'ctid';
	return { sql => "(SELECT count(DISTINCT $row) FROM $table WHERE " . pick(qw(src dst)) . " = $id)", type => 'int8' };
};

form value => 'gpu_count', 1, sub {
	my ($scope) = @_;
	return unless may_match($scope) && $scope->{rows} <= 16 && $scope->{depth} == 0;
	return { sql => gpu_count(pattern({ outer => $scope->{columns} })), type => 'int8' };
};

1;
