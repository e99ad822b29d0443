-- The tables that the nine LSQB queries read, with columns in the order of its merged-fk files.
CREATE TABLE country (id bigint, continent bigint);
CREATE TABLE city (id bigint, country bigint);
CREATE TABLE person (id bigint, city bigint);
CREATE TABLE forum (id bigint, moderator bigint);
CREATE TABLE post (id bigint, creator bigint, forum bigint, country bigint);
CREATE TABLE comment (id bigint, creator bigint, country bigint, parent_post bigint, parent_comment bigint);
CREATE TABLE tag (id bigint, class bigint);
CREATE TABLE tagclass (id bigint, parent bigint);
CREATE TABLE forum_hasmember_person (forum bigint, person bigint);
CREATE TABLE comment_hastag_tag (comment bigint, tag bigint);
CREATE TABLE post_hastag_tag (post bigint, tag bigint);
CREATE TABLE person_hasinterest_tag (person bigint, tag bigint);
CREATE TABLE person_likes_comment (person bigint, comment bigint);
CREATE TABLE person_likes_post (person bigint, post bigint);
CREATE TABLE person_knows_person (person bigint, friend bigint);

CREATE VIEW message_tag (message, tag) AS
	SELECT comment, tag FROM comment_hastag_tag UNION ALL SELECT post, tag FROM post_hastag_tag;
CREATE VIEW message_creator (message, person) AS
	SELECT id, creator FROM comment UNION ALL SELECT id, creator FROM post;
CREATE VIEW message_like (person, message) AS
	SELECT person, comment FROM person_likes_comment UNION ALL SELECT person, post FROM person_likes_post;
CREATE VIEW reply (comment, parent) AS
	SELECT id, parent_post FROM comment UNION ALL SELECT id, parent_comment FROM comment;
