-- polars-imb sql preds --dialect=postgres --label=y --score=score --weight=w --by=country --metric=roc_auc --metric=average_precision --metric=recall@1%
WITH imb_source AS NOT MATERIALIZED (
    SELECT "w" AS c0, "country" AS c1, "y" AS c2, "score" AS c3
    FROM "preds"
),
imb_size AS NOT MATERIALIZED (
    SELECT count(*) AS size
    FROM imb_source
),
imb_check AS NOT MATERIALIZED (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE CAST(concat('the table has no rows. Found: ', min(CAST(size AS TEXT))) AS BOOLEAN)
        END AS passed
    FROM imb_size
    WHERE size = 0
),
imb_check_2 AS NOT MATERIALIZED (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE CAST(concat('w must be finite and not negative. Found: ', min(CAST(c0 AS TEXT))) AS BOOLEAN)
        END AS passed
    FROM imb_source
    WHERE CAST(c0 AS DOUBLE PRECISION) < 0 OR CAST(c0 AS DOUBLE PRECISION) = CAST('inf' AS DOUBLE PRECISION)
),
imb_words AS NOT MATERIALIZED (
    SELECT DISTINCT nullif(nullif(lower(trim(CAST(c2 AS TEXT))), ''), 'nan') AS word FROM imb_source
),
imb_others AS NOT MATERIALIZED (
    SELECT word
    FROM imb_words
    WHERE word NOT IN ('1', '1.0', 'true', 'yes')
),
imb_check_3 AS NOT MATERIALIZED (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE CAST(concat('y must be Boolean, 0/1, -1/1, true/false or yes/no, or have positive named. Found: ', min(CAST(word AS TEXT))) AS BOOLEAN)
        END AS passed
    FROM imb_others
    WHERE word NOT IN ('0', '0.0', '-1', '-1.0', 'false', 'no')
),
imb_size_2 AS NOT MATERIALIZED (
    SELECT count(*) AS size, max(word) AS word
    FROM imb_others
),
imb_check_4 AS NOT MATERIALIZED (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE CAST(concat('y must hold the positive class and one other. Found: ', min(CAST(word AS TEXT))) AS BOOLEAN)
        END AS passed
    FROM imb_size_2
    WHERE size > 1
),
imb_read AS NOT MATERIALIZED (
    SELECT
        c1,
        c3,
        (nullif(nullif(lower(trim(CAST(c2 AS TEXT))), ''), 'nan') IN ('1', '1.0', 'true', 'yes')) AS is_positive,
        nullif(CAST(c0 AS DOUBLE PRECISION), 'NaN') AS mass,
        nullif(CAST(c3 AS DOUBLE PRECISION), 'NaN') AS value
    FROM imb_source
),
imb_marked AS NOT MATERIALIZED (
    SELECT
        *,
        is_positive IS NOT NULL AND mass IS NOT NULL AND value IS NOT NULL AS usable,
        CASE WHEN is_positive THEN mass ELSE 0 END AS pos,
        CASE WHEN is_positive THEN 0 ELSE mass END AS neg
    FROM imb_read
),
imb_segments AS NOT MATERIALIZED (
    SELECT
        c1,
        row_number() OVER (ORDER BY c1) - 1 AS segment,
        count(CASE WHEN usable THEN 1 END) AS n,
        count(CASE WHEN usable AND is_positive THEN 1 END) AS positives,
        count(CASE WHEN NOT usable THEN 1 END) AS dropped,
        coalesce(sum(CASE WHEN usable THEN mass END), 0) AS total_weight
    FROM imb_marked
    GROUP BY c1
),
imb_numbered AS NOT MATERIALIZED (
    SELECT r.*, segment
    FROM imb_marked r JOIN imb_segments s ON ARRAY[r.c1] = ARRAY[s.c1]
),
imb_rows AS NOT MATERIALIZED (
    SELECT *
    FROM imb_numbered
    WHERE usable AND mass > 0
),
imb_cells AS NOT MATERIALIZED (
    SELECT segment, max(value) AS value, sum(pos) AS pos, sum(neg) AS neg
    FROM imb_rows
    GROUP BY segment, value
),
imb_summed AS NOT MATERIALIZED (
    SELECT
        *,
        sum(pos) OVER (PARTITION BY segment ORDER BY value DESC ROWS UNBOUNDED PRECEDING) AS pos_above,
        sum(neg) OVER (PARTITION BY segment ORDER BY value DESC ROWS UNBOUNDED PRECEDING) AS neg_above
    FROM imb_cells
),
imb_tally AS NOT MATERIALIZED (
    SELECT
        *,
        max(pos_above) OVER (PARTITION BY segment) AS all_pos,
        max(neg_above) OVER (PARTITION BY segment) AS all_neg
    FROM imb_summed
),
imb_step AS NOT MATERIALIZED (
    SELECT *, (all_pos + all_neg) * 0.01 AS reach
    FROM imb_tally
),
imb_step_2 AS NOT MATERIALIZED (
    SELECT
        *,
        CASE WHEN pos + neg > 0 THEN greatest((reach - (pos_above + neg_above - (pos + neg))) / nullif(pos + neg, 0), 0.0) END AS share,
        pos_above + neg_above >= reach * 0.999999999999e0 AS eligible
    FROM imb_step
),
imb_reduced AS NOT MATERIALIZED (
    SELECT
        segment,
        sum(pos * (all_neg - neg_above + neg / 2)) AS rank_sum,
        max(all_pos * all_neg) AS pairs,
        sum(CASE WHEN pos > 0 THEN pos * pos_above / nullif(pos_above + neg_above, 0) END) AS precision_sum,
        max(all_pos) AS pos_total,
        min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN pos_above ELSE pos_above - pos + share * pos END END) AS cut_pos,
        min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN neg_above ELSE neg_above - neg + share * neg END END) AS cut_neg,
        max(CASE WHEN eligible THEN CAST(value AS DOUBLE PRECISION) END) AS cut_score,
        max(all_neg) AS neg_total
    FROM imb_step_2
    GROUP BY segment
),
imb_derived AS NOT MATERIALIZED (
    SELECT *, cut_pos AS flagged_pos, cut_neg AS flagged_neg
    FROM imb_reduced
),
imb_derived_2 AS NOT MATERIALIZED (
    SELECT
        *,
        CASE WHEN flagged_pos >= 0 THEN CASE WHEN pos_total - flagged_pos > pos_total * 1e-12 THEN pos_total - flagged_pos ELSE 0.0 END END AS false_neg,
        CASE WHEN flagged_neg >= 0 THEN CASE WHEN neg_total - flagged_neg > neg_total * 1e-12 THEN neg_total - flagged_neg ELSE 0.0 END END AS true_neg
    FROM imb_derived
),
imb_found AS NOT MATERIALIZED (
    SELECT
        segment,
        rank_sum / nullif(pairs, 0) AS estimate0,
        precision_sum / nullif(pos_total, 0) AS estimate1,
        CASE WHEN flagged_pos + flagged_neg + false_neg + true_neg > 0 THEN flagged_pos / nullif(flagged_pos + false_neg, 0) END AS estimate2,
        cut_score AS threshold2
    FROM imb_derived_2
),
imb_results AS NOT MATERIALIZED (
    SELECT
        c1,
        0 AS model_place, place,
        CAST('score' AS TEXT) AS model,
        metric,
        CAST(NULL AS TEXT) AS class,
        CAST(CASE place
            WHEN 0 THEN estimate0
            WHEN 1 THEN estimate1
            WHEN 2 THEN estimate2
        END AS DOUBLE PRECISION) AS estimate,
        CAST(CASE place
            WHEN 2 THEN threshold2
        END AS DOUBLE PRECISION) AS threshold,
        n, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    CROSS JOIN (VALUES (0, 'roc_auc'), (1, 'average_precision'), (2, 'recall@1%')) AS imb_asked (place, metric)
)
SELECT r.c1 AS "country", model, metric, class, estimate, threshold, n, dropped
FROM imb_results r
WHERE (SELECT passed FROM imb_check)
    AND (SELECT passed FROM imb_check_2)
    AND (SELECT passed FROM imb_check_3)
    AND (SELECT passed FROM imb_check_4)
ORDER BY 1 NULLS LAST, r.model_place, r.place, r.class
