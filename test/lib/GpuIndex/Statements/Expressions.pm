# Forms of conditions, values and sort keys that need no subquery. Each takes a scope.
#   search      SQL for a condition that a gpu index serves
#   condition   SQL for any condition
#   measure     an expression that a gpu index can order by
#   rank        such an expression, perhaps scaled
#   value       any expression
package GpuIndex::Statements::Expressions;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(form expand both some $script);
use GpuIndex::Statements::Oracle qw(matches tsquery_of bm25);
use GpuIndex::Statements::Scope qw(column column_of comparable parameter constant);
use GpuIndex::Statements::Types qw(config type draw quote literal);

our @EXPORT_OK = qw(comparison match score search_for value_of);

sub comparison
{
	return pick(qw(= = = <> < <= > >=));
}

sub array_constant
{
	my ($name) = @_;
	my $sql = type($name)->{sql} . '[]';
	return parameter(
		$sql,
		sub {
			'ARRAY[' . join(', ', some(pick(0, 1, 2, 2, 3, 3), sub { literal($name, 0.05) })) . "]::$sql";
		});
}

# A statement often repeats its search, as in WHERE and ORDER BY.
sub search_for
{
	my ($scope) = @_;
	my $joined = pick(grep { $_->{type} eq 'search' } @{ $scope->{columns} }, @{ $scope->{outer} });
	my $type = chance(0.2) ? 'tsquery' : 'search';

	return $joined if $joined && chance(0.8);
	return $script->{search} if $script->{search} && chance(0.5);
	return $script->{search} = { sql => constant($type), type => $type };
}

sub match
{
	my ($document, $search) = @_;
	return both("($document->{sql} @@@ $search->{sql})", matches($document, tsquery_of($document, $search)));
}

sub score
{
	my ($document, $search) = @_;
	return both("($document->{sql} <#> $search->{sql})", bm25($document, tsquery_of($document, $search)));
}

# An expression of a given type.
sub value_of
{
	my ($scope, $type) = @_;
	my $column = chance(0.95) && column_of($scope, $type);
	return $column || { sql => constant($type), type => $type };
}

form search => 'match', 24, sub {
	my ($scope) = @_;
	my $document = column($scope, sub { $_->{config} }) or return;
	return match($document, search_for($scope));
};

form search => 'match in either column', 3, sub {
	my ($scope) = @_;
	my @documents = map {
		column($scope, sub { $_->{config} }) // return
	} 1, 2;
	my $search = search_for($scope);
	return '(' . join(' OR ', map { match($_, $search) } @documents) . ')';
};

form search => 'match any or all', 3, sub {
	my ($scope) = @_;

	# The manual's limit: nothing in such a statement need load the library before it is planned.
	return if $script->{first} && $script->{inserts};
	my $document = column($scope, sub { $_->{config} }) or return;
	my ($quantifier, $type) = (pick(qw(ANY ANY ALL)), pick(qw(search search tsquery)));
	my $searches = array_constant($type);
	my $tsqueries = $type eq 'search' ? "websearches('$document->{config}', $searches)" : $searches;
	return both("($document->{sql} @@@ $quantifier ($searches))",
		matches($document, "$quantifier ($tsqueries)"));
};

form search => 'match in a named configuration', 1, sub {
	my ($scope) = @_;
	my $column = column_of($scope, 'document') or return;
	my $document = { %$column, config => config(pick(qw(english simple))) };
	my $search = { sql => constant('search'), type => 'search' };
	return both("($document->{sql} @@@ gpu_websearch('$document->{config}', $search->{sql}))",
		match($document, $search));
};

# A search that names an index takes all from that, whatever text it is given.
sub by_name
{
	my ($scope, $operator) = @_;
	my $column = column($scope, sub { $_->{type} eq 'document' && !$_->{corpus} }) or return;
	my $index = $script->{schema}{named}{facts};
	my ($body) = grep { $_->{corpus} } @{ $index->{columns} };
	my $search = search_for($scope);
	my $twin = ($operator eq '<#>' ? \&score : \&match)->({ %$body, sql => $column->{sql} }, $search);

	return both("($column->{sql} $operator gpu_query('facts_all', $search->{sql}))", $twin);
}

form search => 'match by a named index', 3, sub { by_name(@_, '@@@') };

form search => 'tsvector', 3, sub {
	my ($scope) = @_;
	my $words = column_of($scope, 'tsvector') or return;
	return "($words->{sql} @@ " . (chance(0.2) ? "'cat:A | dog'" : constant('tsquery')) . ')';
};

sub collated
{
	my ($sql, @collations) = @_;
	return chance(0.1) ? "$sql COLLATE " . pick(@collations) : $sql;
}

sub other_array
{
	my ($scope, $array) = @_;
	my $other = chance(0.15) ? value_of($scope, $array->{type})->{sql} : constant($array->{type});
	return $array->{type} eq 'tags' && chance(0.25) ? "$other COLLATE caseless" : $other;
}

form search => 'array', 5, sub {
	my ($scope) = @_;
	my $array = column_of($scope, qw(tags numbers)) or return;
	my @sides = ($array->{sql}, other_array($scope, $array));
	return '(' . join(pick(' && ', ' && ', ' @> ', ' <@ ', ' = '), chance(0.2) ? reverse @sides : @sides) . ')';
};

form search => 'like', 4, sub {
	my ($scope) = @_;
	my $name = column_of($scope, 'name') or return;
	my $pattern =
	  parameter('text', sub { quote(pick('%', '%', '', '_') . draw('name') . pick('%', '%', '', '_%')) });
	return
		"($name->{sql} "
	  . pick('LIKE', 'LIKE', 'ILIKE', 'NOT LIKE') . ' '
	  . collated($pattern, '"C"', '"tr-x-icu"') . ')';
};

form search => 'regular expression', 2, sub {
	my ($scope) = @_;
	my $name = column_of($scope, 'name') or return;
	my $piece = sub { pick(qw[an na ller ü An (an|ller) (na)? l+ . [aü] n* \m]) };
	my $pattern = parameter('text',
		sub { quote(pick('', '^') . join('', some(pick(1, 2, 3), $piece)) . pick('', '', '$')) });
	return "($name->{sql} " . pick('~', '~*') . " $pattern)";
};

form search => 'vertex', 2, sub {
	my ($scope) = @_;
	my $end = column($scope, sub { $_->{end} }) or return;
	return
	  "($end->{sql} = "
	  . (chance(0.6) ? constant($end->{type}) : 'ANY (' . array_constant($end->{type}) . ')') . ')';
};

# For a scope with nothing to search.
form search => 'none', 1, sub { chance(0.2) ? 'true' : undef };

form condition => 'search', 10, sub { expand(search => @_) };

# A column that constants may well equal.
sub filter_column
{
	my ($scope) = @_;
	return column($scope, sub { type($_->{type})->{few} || $_->{type} eq 'name' });
}

form condition => 'filter', 12, sub {
	my ($scope) = @_;
	my $column = filter_column($scope) or return;
	my $also = chance(0.25) && pick(@{ type($column->{type})->{also} // [] });
	my @sides = ($column->{sql}, constant($also || $column->{type}));

	$sides[1] = collated($sides[1], 'caseless', '"C"') if $column->{type} =~ /^(tag|name|node|char)$/;
	return '(' . join(' ' . comparison() . ' ', chance(0.15) ? reverse @sides : @sides) . ')';
};

form condition => 'list', 4, sub {
	my ($scope) = @_;
	my $column = filter_column($scope) or return;
	my ($one, $other) = map { constant($column->{type}) } 1, 2;
	return
	  "($column->{sql} "
	  . pick("IN ($one, $other)", "NOT IN ($one, $other)", "BETWEEN $one AND $other") . ')'
	  if chance(0.5);
	return
		"($column->{sql} "
	  . comparison()
	  . pick(' ANY (', ' ANY (', ' ALL (')
	  . array_constant($column->{type}) . '))';
};

form condition => 'null test', 3, sub {
	my ($scope) = @_;
	my $column = column($scope) or return;
	return
	  "($column->{sql} "
	  . pick('IS NULL', 'IS NOT NULL', 'IS NOT NULL', 'IS DISTINCT FROM ' . constant($column->{type})) . ')';
};

form condition => 'boolean', 1, sub {
	my ($scope) = @_;
	my $column = column_of($scope, 'bool') or return;
	return "($column->{sql}" . pick('', ' IS NOT TRUE', ' IS FALSE') . ')';
};

form condition => 'two columns', 4, sub {
	my ($scope) = @_;
	my $column = column($scope) or return;
	my $other = pick(comparable($column, [ @{ $scope->{columns} }, @{ $scope->{outer} } ])) or return;
	return if $other == $column && chance(0.9);
	return "($column->{sql} " . comparison() . " $other->{sql})";
};

form condition => 'computed value', 3, sub {
	my ($scope) = @_;
	my $value = expand(value => $scope);
	return "($value->{sql} " . comparison() . ' ' . constant($value->{type}) . ')';
};

form condition => 'threshold', 2, sub {
	my ($scope) = @_;
	my $rank = expand(rank => $scope);
	return if $rank->{type} ne 'score';
	return "($rank->{sql} " . pick(qw(< < <= >)) . ' ' . constant('score') . ')';
};

form condition => 'provably false', 1, sub {
	my ($scope) = @_;
	my $column = column($scope, sub { $_->{required} && $_->{type} eq 'small' }) or return;
	return pick('false', "($column->{sql} IS NULL)", "($column->{sql} < 0)",
		"($column->{sql} = 1 AND $column->{sql} = 2)");
};

form condition => 'connective', 5, sub {
	my ($scope) = @_;
	return '(' . join(pick(' OR ', ' OR ', ' AND '), some(2, sub { expand(condition => $scope) })) . ')';
};

form condition => 'negation', 2, sub {
	my ($scope) = @_;
	return sprintf pick('(NOT %s)', '(NOT %s)', '(%s IS NOT TRUE)', 'coalesce(%s, true)'),
	  expand(condition => $scope);
};

my @WEIGHTINGS =
  (('%s') x 6, '2 * %s', '0.3 * %s', '0.3::real * %s', '%s * 3', '0 * %s', '-1 * %s', '(-%s)', '2 * %s * 3');

sub score_term
{
	my ($scope) = @_;
	my $document = $script->{scores} && column($scope, sub { $_->{corpus} }) or return;
	return score($document, search_for($scope));
}

form measure => 'score', 10, sub {
	my ($scope) = @_;
	my $score = score_term($scope) or return;
	return { sql => $score, type => 'score' };
};

form measure => 'score by a named index', 2, sub {
	my $score = $script->{scores} eq 'oracle' && by_name(@_, '<#>') or return;
	return { sql => $score, type => 'score' };
};

form measure => 'sum of scores', 4, sub {
	my ($scope) = @_;
	my @terms = map { score_term($scope) // return } 1 .. pick(1, 2, 2, 3);
	my @weighted =
	  map { sprintf pick(@WEIGHTINGS), pick(($_) x 6, ("coalesce($_, 0)") x 3, "coalesce($_, 1)") } @terms;

	# A weight can make -0 of 0.
	$script->{merges} = 1;
	return { sql => '(' . join(' + ', @weighted) . ')', type => 'score' };
};

form rank => 'measure', 5, sub { expand(measure => @_) };

form rank => 'scaled', 1, sub {
	my ($scope) = @_;
	my $rank = expand(measure => $scope);
	return if $rank->{type} ne 'score';
	my $shape = pick('(-%s)', '(-%s)', '(1 - %s)', '(%s / 3)', 'round(%s)', '%s::real::float8',
		'round(%s::numeric, 1)::float8');
	return { sql => sprintf($shape, $rank->{sql}), type => 'score', descending => scalar($shape =~ /-/) };
};

form measure => 'shared elements', 5, sub {
	my ($scope) = @_;
	my $array = column_of($scope, qw(tags numbers)) or return;
	my $other = other_array($scope, $array);
	return { sql => both("($array->{sql} <#> $other)", "minus_shared($array->{sql}, $other)"),
		type => 'score' };
};

form measure => 'distance', 3, sub {
	my ($scope) = @_;
	my $vector = column_of($scope, 'vector') or return;
	my $other = chance(0.2) ? value_of($scope, 'vector')->{sql} : constant('vector');
	return { sql => pick(qw(gpu_euclidean_distance gpu_cosine_distance)) . "($vector->{sql}, $other)",
		type => 'score' };
};

form measure => 'column', 1, sub { column(@_) };

form value => 'column', 16, sub { column(@_) };
form value => 'id', 6, sub {
	column($_[0], sub { $_->{unique} || $_->{end} });
};
form value => 'document', 3, sub {
	column($_[0], sub { $_->{config} });
};
form value => 'rank', 2, sub { expand(rank => @_) };
form value => 'search', 2, sub { +{ sql => expand(search => @_), type => 'bool' } };
form value => 'constant', 1, sub { +{ sql => constant('small'), type => 'small' } };

form value => 'whole row', 1, sub {
	my $column =
	  column($_[0], sub { $_->{type} =~ /^(small|int4|int8|uuid|node)$/ && $_->{sql} =~ /^\w+\.\w+$/ })
	  or return;
	my ($alias, $name) = split /\./, $column->{sql};
	return { sql => "(to_jsonb($alias) ->> '$name')::" . type($column->{type})->{sql},
		type => $column->{type} };
};

form value => 'image', 3, sub {
	my ($scope) = @_;
	my $column = column($scope, sub { type($_->{type})->{images} }) or return;
	my ($format, $type) = @{ pick(@{ type($column->{type})->{images} }) };
	return { sql => sprintf("($format)", $column->{sql}), type => $type };
};

form value => 'case', 1, sub {
	my ($scope) = @_;
	my $value = expand(value => $scope);
	return { sql => '(CASE WHEN ' . expand(condition => $scope) . " THEN $value->{sql} END)",
		type => $value->{type} };
};

1;
