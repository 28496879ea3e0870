CREATE OR REPLACE MACRO imb._class_key(name) AS
    nullif(nullif(CASE
        WHEN name IN ('-0', '-0.0') THEN '0'
        WHEN contains(name, '.0') THEN regexp_replace(lower(imb._trimmed(name)), '$whole_float', '\1')
        ELSE lower(imb._trimmed(name))
    END, ''), 'nan');
COMMENT ON MACRO imb._class_key IS
    'One spelling for each class, whatever its case or padding. NULL where it is missing.';

CREATE OR REPLACE MACRO imb._class_keys(names) AS
    list_distinct(list_transform(names, lambda imb_name: imb._class_key(imb_name)));
COMMENT ON MACRO imb._class_keys IS
    'The set of classes in a list of names.';

CREATE OR REPLACE MACRO imb._by_class(given) AS
    CASE WHEN regexp_matches(typeof(given), '^(STRUCT|MAP)') THEN TRY_CAST(given AS MAP(VARCHAR, DOUBLE)) END;
COMMENT ON MACRO imb._by_class IS
    'A struct or map of numbers by class, as a map. NULL for any other type.';

CREATE OR REPLACE MACRO imb._scores_by_class(given) AS
    coalesce(imb._by_class(given), error('scores need a column for each class, as {class: column}'));
COMMENT ON MACRO imb._scores_by_class IS
    'A struct or map of scores by class, as a map, or an error.';

CREATE OR REPLACE MACRO imb._is_complete(numbers) AS
    list_count(numbers) = len(numbers) AND NOT isnan(list_max(numbers));
COMMENT ON MACRO imb._is_complete IS
    'Whether a list has neither NULL nor NaN.';

CREATE OR REPLACE MACRO imb._members(given, threshold, multilabel) AS
    CASE
        WHEN regexp_matches(typeof(given), '^(STRUCT|MAP)') THEN list_transform(
            [{names: map_keys(imb._by_class(given)), numbers: map_values(imb._by_class(given))}], lambda imb_map: CASE
                WHEN NOT imb._is_complete(imb_map.numbers) THEN NULL
                WHEN NOT multilabel THEN list_transform([list_max(imb_map.numbers)], lambda imb_top:
                    list_where(imb_map.names, list_transform(imb_map.numbers, lambda imb_p: imb_p = imb_top)))[1]
                ELSE list_where(imb_map.names, list_transform(imb_map.numbers, lambda imb_p: CASE
                    WHEN threshold IS NULL AND imb_p NOT IN (0, 1, -1)
                        THEN error('indicator columns hold 0 and 1; scores need a threshold')
                    WHEN contains(typeof(given), ' FLOAT') THEN imb_p >= CAST(CAST(threshold AS DOUBLE) AS FLOAT)
                    ELSE imb_p >= coalesce(threshold, 1)
                END))
            END)[1]
        WHEN threshold IS NOT NULL THEN error('a threshold needs scores, as {class: column}')
        WHEN multilabel != ends_with(typeof(given), ']')
            THEN error('multilabel takes lists of classes, multiclass takes one class, and both take {class: column}')
        WHEN multilabel THEN TRY_CAST(given AS VARCHAR[])
        WHEN given IS NOT NULL THEN [CAST(given AS VARCHAR)]
    END;
COMMENT ON MACRO imb._members IS
    'The names of the classes that a row has, or is given. NULL where a value is missing.';

CREATE OR REPLACE MACRO imb._classes(source, label, prediction, multilabel) AS TABLE
    WITH imb_seen AS (
        SELECT DISTINCT
            coalesce(map_keys(imb._by_class(label)), imb._members(label, NULL, multilabel)) AS labelled,
            coalesce(map_keys(imb._by_class(prediction)), imb._members(prediction, NULL, multilabel)) AS predicted,
            CASE
                WHEN imb._by_class(prediction) IS NOT NULL THEN 2 WHEN imb._by_class(label) IS NOT NULL THEN 1
            END AS bound_side
        FROM query_table(source)
    ),
    imb_names AS (
        SELECT unnest(labelled) AS spelled, 1 AS side, bound_side FROM imb_seen
        UNION ALL SELECT unnest(predicted), 2, bound_side FROM imb_seen
    )
    SELECT imb._class_key(spelled) AS class_key, first(imb._trimmed(spelled) ORDER BY side, spelled) AS class_name
    FROM imb_names
    GROUP BY class_key
    HAVING class_key IS NOT NULL AND CASE
        WHEN max(bound_side) IS NULL OR bool_or(side = bound_side) THEN true
        ELSE error(concat('every class that occurs needs a column. Found ', class_key))
    END;
COMMENT ON MACRO TABLE imb._classes IS
    'The classes that occur or have columns.';

CREATE OR REPLACE MACRO imb._class_counts(source, label, prediction, threshold, weight, "by", multilabel, average) AS TABLE
    WITH imb_patterns AS MATERIALIZED (
        SELECT segment_keys, imb._class_keys(labelled) AS truths, imb._class_keys(predicted) AS flags, mass, row_count,
            coalesce(mass >= 0 AND len(truths) >= CAST(NOT multilabel AS INTEGER)
                AND len(flags) >= CAST(NOT multilabel AS INTEGER), false) AS usable
        FROM (
            SELECT segment_keys, labelled, predicted, sum(row_mass) AS mass, count(*) AS row_count
            FROM (
                SELECT "by" AS segment_keys, imb._members(label, NULL, multilabel) AS labelled,
                    imb._members(prediction, threshold, multilabel) AS predicted, imb._mass(weight) AS row_mass
                FROM query_table(source))
            GROUP BY segment_keys, labelled, predicted, row_mass IS NULL)
    ),
    imb_segments AS (
        SELECT segment_keys,
            CAST(coalesce(sum(row_count) FILTER (usable), 0) AS BIGINT) AS n,
            CAST(coalesce(sum(row_count) FILTER (NOT usable), 0) AS BIGINT) AS dropped,
            coalesce(sum(mass) FILTER (usable), 0) AS total_weight
        FROM imb_patterns GROUP BY segment_keys
    ),
    imb_known AS MATERIALIZED (FROM imb._classes(source, label, prediction, multilabel)),
    imb_used AS (
        -- Classes that tie for the highest score share their row.
        SELECT *, list_intersect(truths, flags) AS hits, CASE WHEN multilabel THEN mass ELSE mass / len(flags) END AS part
        FROM imb_patterns WHERE usable AND mass > 0
    ),
    imb_sums AS (
        SELECT segment_keys, class_key, sum(actual) AS actual, sum(flagged) AS flagged, sum(hit) AS hit
        FROM (
            SELECT segment_keys, unnest(truths) AS class_key, mass AS actual, 0 AS flagged, 0 AS hit FROM imb_used
            UNION ALL SELECT segment_keys, unnest(flags), 0, part, 0 FROM imb_used
            UNION ALL SELECT segment_keys, unnest(hits), 0, 0, part FROM imb_used)
        GROUP BY ALL
    )
    SELECT s.*, CASE WHEN average IS NULL THEN class_name END AS class,
        coalesce(m.actual, 0) AS actual, coalesce(m.flagged, 0) AS flagged, coalesce(m.hit, 0) AS hit,
        total_weight AS total,
        CASE WHEN average IS NULL THEN 1 ELSE (SELECT count(*) FROM imb_known) END AS classes,
        CASE WHEN average = 'weighted' THEN coalesce(m.actual, 0) ELSE 1 END AS share
    FROM imb_segments s
    LEFT JOIN imb_known k ON true
    LEFT JOIN imb_sums m ON m.segment_keys IS NOT DISTINCT FROM s.segment_keys AND m.class_key = k.class_key
    WHERE average IS DISTINCT FROM 'samples'
    UNION ALL
    SELECT s.*, NULL, len(truths), len(flags), len(hits), (SELECT count(*) FROM imb_known), 1, mass
    FROM imb_segments s LEFT JOIN imb_used u ON u.segment_keys IS NOT DISTINCT FROM s.segment_keys
    WHERE average = 'samples';
COMMENT ON MACRO TABLE imb._class_counts IS
    'The masses of each class in each segment; or for the average over samples, the counts of each kind of row.';

CREATE OR REPLACE MACRO imb._class_scores(source, label, score, weight, "by") AS TABLE
    WITH imb_read AS (
        SELECT "by" AS segment_keys, imb._mass(weight) AS mass, imb._scores_by_class(score) AS by_class,
            imb._members(label, NULL, false)[1] AS spelled
        FROM query_table(source)
    )
    SELECT *, map_values(by_class) AS scores,
        coalesce(mass >= 0 AND imb._class_key(spelled) IS NOT NULL AND imb._is_complete(scores), false) AS usable,
        CASE WHEN usable THEN coalesce(
            by_class[spelled],
            scores[list_position(list_transform(map_keys(by_class), lambda imb_name: imb._class_key(imb_name)), imb._class_key(spelled))],
            error(concat('every class that occurs needs a column. Found ', spelled))) END AS true_score
    FROM imb_read;
COMMENT ON MACRO TABLE imb._class_scores IS
    'Every row, with its scores and that of its own class.';

CREATE OR REPLACE MACRO imb._class_pairs(source, label, score, weight, "by", multilabel, average) AS TABLE
    WITH imb_read AS (
        SELECT "by" AS segment_keys, imb._mass(weight) AS mass, imb._scores_by_class(score) AS by_class,
            imb._class_keys(imb._members(label, NULL, multilabel)) AS truths
        FROM query_table(source)
    ),
    imb_long AS (
        SELECT *, unnest(map_keys(by_class)) AS spelled, unnest(map_values(by_class)) AS class_score,
            generate_subscripts(map_keys(by_class), 1) AS class_place,
            coalesce(mass >= 0 AND len(truths) >= CAST(NOT multilabel AS INTEGER)
                AND imb._is_complete(map_values(by_class)), false) AS usable
        FROM imb_read
    )
    SELECT {segment_keys: segment_keys, class: CASE WHEN average IS DISTINCT FROM 'micro' THEN spelled END} AS pair,
        list_contains(truths, class_key) AS is_member, class_score, CASE WHEN usable THEN mass END AS pair_mass,
        usable, average IS DISTINCT FROM 'micro' OR class_place = 1 AS counts_row
    FROM imb_long JOIN imb._classes(source, label, score, multilabel) ON class_key = imb._class_key(spelled);
COMMENT ON MACRO TABLE imb._class_pairs IS
    'A row for each pair of a row and a class, as a table of two classes.';

CREATE OR REPLACE MACRO imb._class_supports(pairs, average) AS TABLE
    SELECT pair, pair.segment_keys AS segment_keys, CASE WHEN average IS NULL THEN pair.class END AS class,
        count(*) FILTER (usable AND counts_row) AS n, count(*) FILTER (NOT usable AND counts_row) AS dropped,
        -- Only whether it is above 0 counts, and that must not differ by rounding between classes.
        coalesce(max(pair_mass), 0) AS total_weight,
        coalesce(sum(pair_mass) FILTER (is_member), 0) AS actual,
        CASE WHEN average = 'weighted' THEN actual ELSE 1 END AS share
    FROM query_table(pairs)
    GROUP BY pair;
COMMENT ON MACRO TABLE imb._class_supports IS
    'The counts of each class among pairs.';
