-- The nine queries of the Labelled Subgraph Query Benchmark (ldbc/lsqb), in order.
-- person_knows_person holds each friendship in both directions.
SELECT count(*) FROM country
JOIN city ON city.country = country.id
JOIN person ON person.city = city.id
JOIN forum_hasmember_person member ON member.person = person.id
JOIN forum ON forum.id = member.forum
JOIN post ON post.forum = forum.id
JOIN comment ON comment.parent_post = post.id
JOIN comment_hastag_tag tagged ON tagged.comment = comment.id
JOIN tag ON tag.id = tagged.tag
JOIN tagclass ON tagclass.id = tag.class;

SELECT count(*) FROM person_knows_person knows
JOIN comment ON comment.creator = knows.person
JOIN post ON post.id = comment.parent_post AND post.creator = knows.friend;

SELECT count(*) FROM person_knows_person ab
JOIN person_knows_person bc ON bc.person = ab.friend
JOIN person_knows_person ca ON ca.person = bc.friend AND ca.friend = ab.person
JOIN person a ON a.id = ab.person
JOIN person b ON b.id = bc.person
JOIN person c ON c.id = ca.person
JOIN city a_city ON a_city.id = a.city
JOIN city b_city ON b_city.id = b.city AND b_city.country = a_city.country
JOIN city c_city ON c_city.id = c.city AND c_city.country = a_city.country;

SELECT count(*) FROM message_tag
JOIN message_creator ON message_creator.message = message_tag.message
JOIN message_like ON message_like.message = message_tag.message
JOIN reply ON reply.parent = message_tag.message;

SELECT count(*) FROM message_tag
JOIN reply ON reply.parent = message_tag.message
JOIN comment_hastag_tag tagged ON tagged.comment = reply.comment
WHERE tagged.tag <> message_tag.tag;

SELECT count(*) FROM person_knows_person ab
JOIN person_knows_person bc ON bc.person = ab.friend AND bc.friend <> ab.person
JOIN person_hasinterest_tag interest ON interest.person = bc.friend;

SELECT count(*) FROM message_tag
JOIN message_creator ON message_creator.message = message_tag.message
LEFT JOIN message_like ON message_like.message = message_tag.message
LEFT JOIN reply ON reply.parent = message_tag.message;

SELECT count(*) FROM message_tag
JOIN reply ON reply.parent = message_tag.message
JOIN comment_hastag_tag tagged ON tagged.comment = reply.comment
LEFT JOIN comment_hastag_tag shared ON shared.comment = reply.comment AND shared.tag = message_tag.tag
WHERE tagged.tag <> message_tag.tag AND shared.tag IS NULL;

SELECT count(*) FROM person_knows_person ab
JOIN person_knows_person bc ON bc.person = ab.friend AND bc.friend <> ab.person
JOIN person_hasinterest_tag interest ON interest.person = bc.friend
WHERE NOT EXISTS (
	SELECT 1 FROM person_knows_person ac WHERE ac.person = ab.person AND ac.friend = bc.friend
);
