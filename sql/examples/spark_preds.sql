-- polars-imb sql preds --dialect=spark --label=y --score=score --weight=w --by=country --metric=roc_auc --metric=average_precision --metric=recall@1%
WITH imb_source AS (
    SELECT `w` AS c0, `country` AS c1, `y` AS c2, `score` AS c3
    FROM `preds`
),
imb_size AS (
    SELECT count(*) AS size
    FROM imb_source
),
imb_check AS (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE raise_error(concat('the table has no rows. Found: ', min(CAST(size AS STRING))))
        END AS passed
    FROM imb_size
    WHERE size = 0
),
imb_check_2 AS (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE raise_error(concat('w must be finite and not negative. Found: ', min(CAST(c0 AS STRING))))
        END AS passed
    FROM imb_source
    WHERE CAST(c0 AS DOUBLE) < 0 OR CAST(c0 AS DOUBLE) = CAST('inf' AS DOUBLE)
),
imb_words AS (
    SELECT DISTINCT nullif(nullif(lower(trim(CAST(c2 AS STRING))), ''), 'nan') AS word FROM imb_source
),
imb_others AS (
    SELECT word
    FROM imb_words
    WHERE word NOT IN ('1', '1.0', 'true', 'yes')
),
imb_check_3 AS (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE raise_error(concat('y must be Boolean, 0/1, -1/1, true/false or yes/no, or have positive named. Found: ', min(CAST(word AS STRING))))
        END AS passed
    FROM imb_others
    WHERE word NOT IN ('0', '0.0', '-1', '-1.0', 'false', 'no')
),
imb_size_2 AS (
    SELECT count(*) AS size, max(word) AS word
    FROM imb_others
),
imb_check_4 AS (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE raise_error(concat('y must hold the positive class and one other. Found: ', min(CAST(word AS STRING))))
        END AS passed
    FROM imb_size_2
    WHERE size > 1
),
imb_read AS (
    SELECT
        c1,
        c3,
        (nullif(nullif(lower(trim(CAST(c2 AS STRING))), ''), 'nan') IN ('1', '1.0', 'true', 'yes')) AS is_positive,
        nanvl(CAST(c0 AS DOUBLE), NULL) AS mass,
        nanvl(CAST(c3 AS DOUBLE), NULL) AS value
    FROM imb_source
),
imb_marked AS (
    SELECT
        *,
        is_positive IS NOT NULL AND mass IS NOT NULL AND value IS NOT NULL AS usable,
        CASE WHEN is_positive THEN mass ELSE 0 END AS pos,
        CASE WHEN is_positive THEN 0 ELSE mass END AS neg
    FROM imb_read
),
imb_segments AS (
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
imb_numbered AS (
    SELECT r.*, segment
    FROM imb_marked r JOIN imb_segments s ON r.c1 IS NOT DISTINCT FROM s.c1
),
imb_rows AS (
    SELECT *
    FROM imb_numbered
    WHERE usable AND mass > 0
),
imb_scored AS (
    SELECT segment, value AS value, pos, neg
    FROM imb_rows
),
imb_sample AS (
    SELECT value
    FROM imb_scored
    ORDER BY xxhash64(value), value LIMIT 1023
),
imb_edges AS (
    SELECT sort_array(collect_set(value)) AS edges
    FROM imb_sample
),
imb_bucketed AS (
    SELECT
        /*+ BROADCAST(imb_edges) */ *,
        0 + if(get(edges, 0 + 511) <= value, 512, 0) AS by_512,
        by_512 + if(get(edges, by_512 + 255) <= value, 256, 0) AS by_256,
        by_256 + if(get(edges, by_256 + 127) <= value, 128, 0) AS by_128,
        by_128 + if(get(edges, by_128 + 63) <= value, 64, 0) AS by_64,
        by_64 + if(get(edges, by_64 + 31) <= value, 32, 0) AS by_32,
        by_32 + if(get(edges, by_32 + 15) <= value, 16, 0) AS by_16,
        by_16 + if(get(edges, by_16 + 7) <= value, 8, 0) AS by_8,
        by_8 + if(get(edges, by_8 + 3) <= value, 4, 0) AS by_4,
        by_4 + if(get(edges, by_4 + 1) <= value, 2, 0) AS by_2,
        by_2 + if(get(edges, by_2 + 0) <= value, 1, 0) AS bucket
    FROM imb_scored CROSS JOIN imb_edges
),
imb_buckets AS (
    SELECT segment, bucket, sum(pos) AS pos, sum(neg) AS neg
    FROM imb_bucketed
    GROUP BY segment, bucket
),
imb_offsets AS (
    SELECT
        segment,
        bucket,
        coalesce(sum(pos) OVER (PARTITION BY segment ORDER BY bucket DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS pos_offset,
        coalesce(sum(neg) OVER (PARTITION BY segment ORDER BY bucket DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS neg_offset,
        sum(pos) OVER (PARTITION BY segment) AS all_pos,
        sum(neg) OVER (PARTITION BY segment) AS all_neg
    FROM imb_buckets
),
imb_cells AS (
    SELECT segment, bucket, value, sum(pos) AS pos, sum(neg) AS neg
    FROM imb_bucketed
    GROUP BY segment, bucket, value
),
imb_summed AS (
    SELECT
        *,
        sum(pos) OVER (PARTITION BY segment, bucket ORDER BY value DESC ROWS UNBOUNDED PRECEDING) AS pos_within,
        sum(neg) OVER (PARTITION BY segment, bucket ORDER BY value DESC ROWS UNBOUNDED PRECEDING) AS neg_within
    FROM imb_cells
),
imb_tally AS (
    SELECT *, pos_offset + pos_within AS pos_above, neg_offset + neg_within AS neg_above
    FROM imb_summed JOIN imb_offsets USING (segment, bucket)
),
imb_step AS (
    SELECT *, (all_pos + all_neg) * 0.01D AS reach
    FROM imb_tally
),
imb_step_2 AS (
    SELECT
        *,
        CASE WHEN pos + neg > 0 THEN greatest((reach - (pos_above + neg_above - (pos + neg))) / nullif(pos + neg, 0), 0.0D) END AS share,
        pos_above + neg_above >= reach * 0.999999999999D AS eligible
    FROM imb_step
),
imb_reduced AS (
    SELECT
        segment,
        sum(pos * (all_neg - neg_above + neg / 2)) AS rank_sum,
        max(all_pos * all_neg) AS pairs,
        sum(CASE WHEN pos > 0 THEN pos * pos_above / nullif(pos_above + neg_above, 0) END) AS precision_sum,
        max(all_pos) AS pos_total,
        min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001D THEN pos_above ELSE pos_above - pos + share * pos END END) AS cut_pos,
        min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001D THEN neg_above ELSE neg_above - neg + share * neg END END) AS cut_neg,
        max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
        max(all_neg) AS neg_total
    FROM imb_step_2
    GROUP BY segment
),
imb_derived AS (
    SELECT *, cut_pos AS flagged_pos, cut_neg AS flagged_neg
    FROM imb_reduced
),
imb_derived_2 AS (
    SELECT
        *,
        CASE WHEN flagged_pos >= 0 THEN CASE WHEN pos_total - flagged_pos > pos_total * 1e-12D THEN pos_total - flagged_pos ELSE 0.0D END END AS false_neg,
        CASE WHEN flagged_neg >= 0 THEN CASE WHEN neg_total - flagged_neg > neg_total * 1e-12D THEN neg_total - flagged_neg ELSE 0.0D END END AS true_neg
    FROM imb_derived
),
imb_found AS (
    SELECT
        segment,
        rank_sum / nullif(pairs, 0) AS estimate0,
        precision_sum / nullif(pos_total, 0) AS estimate1,
        CASE WHEN flagged_pos + flagged_neg + false_neg + true_neg > 0 THEN flagged_pos / nullif(flagged_pos + false_neg, 0) END AS estimate2,
        cut_score AS threshold2
    FROM imb_derived_2
),
imb_results AS (
    SELECT
        c1,
        0 AS model_place, place,
        CAST('score' AS STRING) AS model,
        metric,
        CAST(NULL AS STRING) AS class,
        CAST(CASE place
            WHEN 0 THEN estimate0
            WHEN 1 THEN estimate1
            WHEN 2 THEN estimate2
        END AS DOUBLE) AS estimate,
        CAST(CASE place
            WHEN 2 THEN threshold2
        END AS DOUBLE) AS threshold,
        n, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    CROSS JOIN (VALUES (0, 'roc_auc'), (1, 'average_precision'), (2, 'recall@1%')) AS imb_asked (place, metric)
)
SELECT r.c1 AS `country`, model, metric, class, estimate, threshold, n, dropped
FROM imb_results r
WHERE (SELECT passed FROM imb_check)
    AND (SELECT passed FROM imb_check_2)
    AND (SELECT passed FROM imb_check_3)
    AND (SELECT passed FROM imb_check_4)
ORDER BY 1 NULLS LAST, r.model_place, r.place, r.class
