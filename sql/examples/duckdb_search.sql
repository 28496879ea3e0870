-- polars-imb sql search --dialect=duckdb --task=ranking --metric=ndcg@10 --metric=mrr
WITH imb_source AS NOT MATERIALIZED (
    SELECT "query" AS c0, "grade" AS c1, "score" AS c2
    FROM "search"
),
imb_size AS NOT MATERIALIZED (
    SELECT count(*) AS size
    FROM imb_source
),
imb_check AS NOT MATERIALIZED (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE error(concat('the table has no rows. Found: ', min(CAST(size AS VARCHAR))))
        END AS passed
    FROM imb_size
    WHERE size = 0
),
imb_check_2 AS NOT MATERIALIZED (
    SELECT
        CASE WHEN count(*) = 0 THEN true
        ELSE error(concat('an id is missing. Found: ', min(CAST(c0 AS VARCHAR))))
        END AS passed
    FROM imb_source
    WHERE c0 IS NULL
),
imb_items AS NOT MATERIALIZED (
    SELECT *, nullif(CAST(c2 AS DOUBLE), 'NaN') AS value, nullif(CAST(c1 AS DOUBLE), 'NaN') AS judgment
    FROM imb_source
),
imb_placed AS NOT MATERIALIZED (
    SELECT
        c0,
        CASE WHEN judgment > 0 THEN judgment ELSE 0 END AS grade,
        CAST(judgment IS NOT NULL AS INTEGER) AS is_judged,
        CAST(row_number() OVER (PARTITION BY c0 ORDER BY value DESC NULLS LAST) AS DOUBLE) AS place,
        CAST(rank() OVER (PARTITION BY c0 ORDER BY value DESC NULLS LAST) - 1 AS DOUBLE) AS above,
        CAST(count(*) OVER (PARTITION BY c0 ORDER BY value DESC NULLS LAST RANGE CURRENT ROW) AS DOUBLE) AS tied,
        CAST(count(value) OVER (PARTITION BY c0) AS DOUBLE) AS retrieved,
        max(judgment) OVER (PARTITION BY c0 ORDER BY value DESC NULLS LAST RANGE CURRENT ROW) AS best_tied
    FROM imb_items
),
imb_ranks AS NOT MATERIALIZED (
    SELECT *, CAST(row_number() OVER (PARTITION BY c0 ORDER BY grade DESC) AS DOUBLE) AS ideal_place
    FROM imb_placed
    WHERE best_tied > CAST('-inf' AS DOUBLE) OR place = 1
),
imb_step AS NOT MATERIALIZED (
    SELECT *, power(2.0, grade) - 1 AS gained, CAST(grade > 0 AND grade >= 0.0 AS DOUBLE) AS relevant
    FROM imb_ranks
),
imb_step_2 AS NOT MATERIALIZED (
    SELECT
        *,
        sum(gained) OVER (PARTITION BY c0 ORDER BY above RANGE CURRENT ROW) AS tied_gain,
        sum(relevant) OVER (PARTITION BY c0 ORDER BY above RANGE CURRENT ROW) AS tied_relevant
    FROM imb_step
),
imb_step_3 AS NOT MATERIALIZED (
    SELECT *, least(tied_relevant / (above + tied - place + 1), 1.0) AS hazard
    FROM imb_step_2
),
imb_step_4 AS NOT MATERIALIZED (
    SELECT *, ln(greatest(1 - hazard, 1e-100)) AS log_miss
    FROM imb_step_3
),
imb_step_5 AS NOT MATERIALIZED (
    SELECT
        *,
        sum(log_miss) OVER (PARTITION BY c0 ORDER BY above, place ROWS UNBOUNDED PRECEDING) AS log_no_hit
    FROM imb_step_4
),
imb_reduced AS NOT MATERIALIZED (
    SELECT
        c0,
        sum(CASE WHEN ideal_place <= 10.0 THEN gained * 0.6931471805599453e0 / ln(ideal_place + 1) ELSE 0.0 END) AS ideal_gain,
        sum(CASE WHEN place <= least(retrieved, 10.0) THEN tied_gain / tied * 0.6931471805599453e0 / ln(place + 1) ELSE 0.0 END) AS discounted_gain,
        sum(CASE WHEN place <= least(retrieved, CAST('inf' AS DOUBLE)) THEN CASE WHEN log_no_hit - log_miss > -200 THEN hazard * exp(log_no_hit - log_miss) ELSE 0.0 END / place ELSE 0.0 END) AS reciprocal_rank,
        max(is_judged) AS any_judged
    FROM imb_step_5
    GROUP BY c0
),
imb_queries AS NOT MATERIALIZED (
    SELECT
        c0,
        any_judged,
        CASE WHEN ideal_gain < CAST('inf' AS DOUBLE) THEN coalesce(CASE WHEN discounted_gain < CAST('inf' AS DOUBLE) THEN discounted_gain END / nullif(ideal_gain, 0), 0.0) END AS value0,
        reciprocal_rank AS value1
    FROM imb_reduced
),
imb_read AS NOT MATERIALIZED (
    SELECT
        value0,
        value1,
        false AS is_positive,
        CAST(1 AS DOUBLE) AS mass,
        nullif(any_judged, 0) AS judged
    FROM imb_queries
),
imb_marked AS NOT MATERIALIZED (
    SELECT
        *,
        is_positive IS NOT NULL AND mass IS NOT NULL AND judged IS NOT NULL AS usable,
        CASE WHEN is_positive THEN mass ELSE 0 END AS pos,
        CASE WHEN is_positive THEN 0 ELSE mass END AS neg
    FROM imb_read
),
imb_segments AS NOT MATERIALIZED (
    SELECT
        count(CASE WHEN usable THEN 1 END) AS n,
        count(CASE WHEN usable AND is_positive THEN 1 END) AS positives,
        count(CASE WHEN NOT usable THEN 1 END) AS dropped,
        coalesce(sum(CASE WHEN usable THEN mass END), 0) AS total_weight
    FROM imb_marked
),
imb_rows AS NOT MATERIALIZED (
    SELECT *
    FROM imb_marked
    WHERE usable AND mass > 0
),
imb_reduced_2 AS NOT MATERIALIZED (
    SELECT
        sum(mass * coalesce(value0, CAST('inf' AS DOUBLE))) AS ndcg_sum,
        sum(mass) AS total_mass,
        sum(mass * coalesce(value1, CAST('inf' AS DOUBLE))) AS mrr_sum
    FROM imb_rows
),
imb_found AS NOT MATERIALIZED (
    SELECT
        CASE WHEN abs(ndcg_sum) < CAST('inf' AS DOUBLE) THEN ndcg_sum / nullif(total_mass, 0) END AS estimate0,
        CASE WHEN abs(mrr_sum) < CAST('inf' AS DOUBLE) THEN mrr_sum / nullif(total_mass, 0) END AS estimate1
    FROM imb_reduced_2
),
imb_results AS NOT MATERIALIZED (
    SELECT
        0 AS model_place, place,
        CAST('score' AS VARCHAR) AS model,
        metric,
        CAST(NULL AS VARCHAR) AS class,
        CAST(CASE place
            WHEN 0 THEN estimate0
            WHEN 1 THEN estimate1
        END AS DOUBLE) AS estimate,
        CAST(NULL AS DOUBLE) AS threshold,
        n, dropped
    FROM imb_segments LEFT JOIN imb_found ON true
    CROSS JOIN (VALUES (0, 'ndcg@10'), (1, 'mrr')) AS imb_asked (place, metric)
)
SELECT model, metric, class, estimate, threshold, n, dropped
FROM imb_results r
WHERE (SELECT passed FROM imb_check)
    AND (SELECT passed FROM imb_check_2)
ORDER BY r.model_place, r.place, r.class
