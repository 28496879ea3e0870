CREATE OR REPLACE MACRO imb._class_key(name) AS
    invoke(lambda imb_text: CASE
        WHEN imb_text IN ('', 'nan') THEN NULL
        WHEN imb_text IN ('-0', '-0.0') THEN '0'
        WHEN ends_with(imb_text, '.0') THEN regexp_replace(imb_text, '$whole_float', '\1')
        ELSE imb_text
    END, lower(imb._trimmed(name)));
COMMENT ON MACRO imb._class_key IS
    'One spelling for each class, whatever its case or padding. NULL where it is missing.';

CREATE OR REPLACE MACRO imb._class_keys(names) AS
    list_distinct(list_transform(names, lambda imb_name: imb._class_key(imb_name)));
COMMENT ON MACRO imb._class_keys IS
    'The set of classes in a list of names.';

CREATE OR REPLACE MACRO imb._has_columns(given) AS
    split_part(typeof(given), '(', 1) IN ('STRUCT', 'MAP');
COMMENT ON MACRO imb._has_columns IS
    'Whether the type is a struct or a map, with a number for each class.';

CREATE OR REPLACE MACRO imb._by_class(given) AS
    CASE WHEN imb._has_columns(given) THEN TRY_CAST(given AS MAP(VARCHAR, DOUBLE)) END;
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

CREATE OR REPLACE MACRO imb._listed(given, multilabel) AS
    CASE
        WHEN imb._has_columns(given) THEN NULL
        WHEN multilabel != ends_with(typeof(given), ']')
            THEN error('multilabel takes lists of classes, multiclass takes one class, and both take {class: column}')
        WHEN multilabel THEN TRY_CAST(given AS VARCHAR[])
        WHEN given IS NOT NULL THEN [CAST(given AS VARCHAR)]
    END;
COMMENT ON MACRO imb._listed IS
    'A class, or a list of classes, as a list of names.';

CREATE OR REPLACE MACRO imb._members(given, threshold, multilabel) AS
    CASE
        WHEN imb._has_columns(given) THEN invoke(lambda imb_map: invoke(lambda imb_names, imb_numbers, imb_top: CASE
                WHEN NOT imb._is_complete(imb_numbers) THEN NULL
                ELSE list_where(imb_names, list_transform(imb_numbers, lambda imb_p: CASE
                    WHEN NOT multilabel THEN imb_p = imb_top
                    WHEN threshold IS NULL AND imb_p NOT IN (0, 1, -1)
                        THEN error('indicator columns hold 0 and 1; scores need a threshold')
                    WHEN contains(typeof(given), ' FLOAT') THEN imb_p >= CAST(CAST(threshold AS DOUBLE) AS FLOAT)
                    ELSE imb_p >= coalesce(threshold, 1)
                END))
            END, map_keys(imb_map), map_values(imb_map), list_max(map_values(imb_map))), imb._by_class(given))
        WHEN threshold IS NOT NULL THEN error('a threshold needs scores, as {class: column}')
        ELSE imb._listed(given, multilabel)
    END;
COMMENT ON MACRO imb._members IS
    'The names of the classes that a row has, or is given. NULL where a value is missing.';

CREATE OR REPLACE MACRO imb._classes(source, label, prediction, multilabel) AS TABLE
    WITH imb_given AS NOT MATERIALIZED (
        SELECT DISTINCT map_keys(imb._by_class(label)) AS label_columns,
            map_keys(imb._by_class(prediction)) AS prediction_columns,
            CASE WHEN NOT imb._has_columns(label) THEN label END AS truth,
            CASE WHEN NOT imb._has_columns(prediction) THEN prediction END AS said
        FROM query_table(source)
    ),
    imb_seen AS (
        SELECT coalesce(label_columns, imb._listed(truth, multilabel)) AS labelled,
            coalesce(prediction_columns, imb._listed(said, multilabel)) AS predicted,
            CASE WHEN prediction_columns IS NOT NULL THEN 2 WHEN label_columns IS NOT NULL THEN 1 END AS bound_side
        FROM imb_given
    ),
    imb_names AS (
        SELECT unnest(labelled) AS spelled, 1 AS side, bound_side FROM imb_seen
        UNION ALL SELECT unnest(predicted), 2, bound_side FROM imb_seen
    )
    SELECT imb._class_key(spelled) AS class_key, first(imb._trimmed(spelled) ORDER BY side, spelled) AS class_name,
        list(DISTINCT spelled) AS spellings
    FROM imb_names
    GROUP BY class_key
    HAVING class_key IS NOT NULL AND CASE
        WHEN max(bound_side) IS NULL OR bool_or(side = bound_side) THEN true
        ELSE error(concat('every class that occurs needs a column. Found ', class_key))
    END;
COMMENT ON MACRO TABLE imb._classes IS
    'The classes that occur or have columns.';

CREATE OR REPLACE MACRO imb._class_counts(source, label, prediction, threshold, weight, "by", multilabel, average) AS TABLE
    WITH imb_read AS NOT MATERIALIZED (
        SELECT "by" AS segment_keys, label AS truth, prediction AS said, imb._mass(weight) AS row_mass
        FROM query_table(source)
    ),
    imb_alike AS NOT MATERIALIZED (
        -- Only the distinct pairs are read as text. Scores hardly repeat, so they are not grouped.
        SELECT segment_keys, truth, said, sum(row_mass) AS alike_mass, count(*) AS alike_count
        FROM imb_read WHERE NOT imb._has_columns(said) GROUP BY segment_keys, truth, said, row_mass IS NULL
        UNION ALL SELECT *, 1 FROM imb_read WHERE imb._has_columns(said)
    ),
    imb_patterns AS MATERIALIZED (
        SELECT segment_keys, imb._class_keys(labelled) AS truths, imb._class_keys(predicted) AS flags, mass, row_count,
            coalesce(mass >= 0 AND len(truths) >= CAST(NOT multilabel AS INTEGER)
                AND len(flags) >= CAST(NOT multilabel AS INTEGER), false) AS usable
        FROM (
            SELECT segment_keys, imb._members(truth, NULL, multilabel) AS labelled,
                imb._members(said, threshold, multilabel) AS predicted, sum(alike_mass) AS mass, sum(alike_count) AS row_count
            FROM imb_alike
            GROUP BY segment_keys, labelled, predicted, alike_mass IS NULL)
    ),
    imb_segments AS (
        SELECT segment_keys,
            CAST(coalesce(sum(row_count) FILTER (usable), 0) AS BIGINT) AS n,
            CAST(coalesce(sum(row_count) FILTER (NOT usable), 0) AS BIGINT) AS dropped,
            coalesce(sum(mass) FILTER (usable), 0) AS total_weight
        FROM imb_patterns GROUP BY segment_keys
    ),
    imb_known AS MATERIALIZED (FROM imb._classes('imb_alike', truth, said, multilabel)),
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
    imb_checked AS (
        SELECT *, coalesce(mass >= 0 AND len(truths) >= CAST(NOT multilabel AS INTEGER)
            AND imb._is_complete(map_values(by_class)), false) AS usable
        FROM imb_read
    ),
    imb_long AS (
        SELECT segment_keys, mass, truths, usable, unnest(map_keys(by_class)) AS spelled,
            unnest(map_values(by_class)) AS class_score, generate_subscripts(map_keys(by_class), 1) AS class_place
        FROM imb_checked
    ),
    imb_known AS (
        SELECT class_key, unnest(spellings) AS spelled FROM imb._classes(source, label, score, multilabel)
    )
    SELECT {segment_keys: segment_keys, class: CASE WHEN average IS DISTINCT FROM 'micro' THEN spelled END} AS pair,
        list_contains(truths, class_key) AS is_member, class_score, CASE WHEN usable THEN mass END AS pair_mass,
        usable, average IS DISTINCT FROM 'micro' OR class_place = 1 AS counts_row
    FROM imb_long JOIN imb_known USING (spelled);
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
