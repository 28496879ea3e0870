-- polars_imb's metrics for DuckDB. In the shell:  .read sql/duckdb.sql
-- Generated from the registry by `python -m polars_imb.generate`. The manual is docs/sql.md.
--
--   SELECT country, imb.roc_auc(y, score) FROM preds GROUP BY country;
--   FROM imb.evaluate('preds', y, score, by := {country: country});
--
-- The macros live in a catalog in memory, so nothing is written to your database. Names that start with an
-- underscore are internal.

ATTACH IF NOT EXISTS ':memory:' AS imb (READ_WRITE);

-- ====================================================================================================
-- Checks of labels, scores and weights.

CREATE OR REPLACE MACRO imb._is_number(x) AS
    (can_cast_implicitly(x, 0e0) OR typeof(x) = 'BOOLEAN');
COMMENT ON MACRO imb._is_number IS
    'Whether the type is numeric. This is known before any row is read, so the other branch costs nothing.';

CREATE OR REPLACE MACRO imb._trimmed(words) AS
    regexp_replace(words, '^[ \t\r\n\xA0]+|[ \t\r\n\xA0]+$', '', 'g');
COMMENT ON MACRO imb._trimmed IS
    'Text without its outer spaces.';

CREATE OR REPLACE MACRO imb._word(label) AS
    invoke(lambda imb_text: CASE
        WHEN imb_text IN ('', 'nan') THEN NULL
        WHEN imb_text = 'true' THEN '1.0'
        WHEN imb_text = 'false' THEN '0.0'
        WHEN imb_text >= 'a' AND imb_text != 'infinity' THEN imb_text  -- a failing cast is slow
        ELSE coalesce(CAST(TRY_CAST(imb_text AS DOUBLE) + 0 AS VARCHAR), imb_text)
    END, lower(imb._trimmed(CAST(label AS VARCHAR))));
COMMENT ON MACRO imb._word IS
    'One spelling for each label, whatever its type, case or padding. NULL where it is missing.';

CREATE OR REPLACE MACRO imb._is_positive(label, positive) AS
    CASE
        WHEN imb._is_number(label) THEN nullif(TRY_CAST(label AS DOUBLE), 'NaN')
            = CASE WHEN positive IS NULL THEN 1 ELSE coalesce(TRY_CAST(imb._word(positive) AS DOUBLE), 'NaN') END
        ELSE list_contains(CASE WHEN positive IS NULL THEN ['1.0', 'yes'] ELSE [imb._word(positive)] END, imb._word(label))
    END;
COMMENT ON MACRO imb._is_positive IS
    'Whether a label is the positive one. NULL where it is missing.';

CREATE OR REPLACE MACRO imb._words(label) AS
    list_distinct(list_transform(coalesce(list(DISTINCT label), []), lambda imb_label: imb._word(imb_label)));
COMMENT ON MACRO imb._words IS
    'Aggregate: the distinct labels, as words.';

CREATE OR REPLACE MACRO imb._two_classes(words, positive, subject) AS
    invoke(lambda imb_words: CASE
        WHEN positive IS NULL AND NOT (list_has_all(['1.0', '0.0'], imb_words)
                OR list_has_all(['1.0', '-1.0'], imb_words)
                OR list_has_all(['yes', 'no'], imb_words)) THEN error(concat(
            subject, ' must be Boolean, 0/1, -1/1, true/false or yes/no, or have positive := named. Found ', list_sort(imb_words)[:5]::VARCHAR))
        WHEN positive IS NOT NULL AND len(list_distinct(list_append(imb_words, imb._word(positive)))) > 2
            THEN error(concat(subject, ' must be ', positive, ' or one other value. Found ', list_sort(imb_words)[:5]::VARCHAR))
        ELSE true
    END, words);
COMMENT ON MACRO imb._two_classes IS
    'True, or an error if these words are not two classes of which one is positive.';

CREATE OR REPLACE MACRO imb._labels_ok(label, positive) AS
    imb._two_classes(imb._words(label), positive, 'labels');
COMMENT ON MACRO imb._labels_ok IS
    'Aggregate: true, or an error if the labels are not two classes.';

CREATE OR REPLACE MACRO imb._predictions_ok(label, prediction, positive) AS
    imb._two_classes(
        imb._words(prediction) || CASE WHEN positive IS NULL THEN [] ELSE imb._words(label) END,
        positive, 'scores need a cut such as threshold := 0.3; hard predictions');
COMMENT ON MACRO imb._predictions_ok IS
    'Aggregate: true, or an error if hard predictions are not the two classes of the labels.';

CREATE OR REPLACE MACRO imb._score(score) AS
    CASE
        WHEN NOT imb._is_number(score) THEN error('scores must be numbers: pass the column without quotes')
        WHEN NOT isnan(TRY_CAST(score AS DOUBLE)) THEN score
    END;
COMMENT ON MACRO imb._score IS
    'A score in its own type. NULL where it is NaN.';

CREATE OR REPLACE MACRO imb._mass(weight) AS
    CASE
        WHEN typeof(weight) = '"NULL"' THEN 1
        WHEN NOT imb._is_number(weight) THEN error('weights must be numbers: pass the column without quotes')
        WHEN CAST(weight AS DOUBLE) < 0 OR isinf(CAST(weight AS DOUBLE))
            THEN error(concat('weights must be finite and not negative. Found ', weight))
        ELSE nullif(CAST(weight AS DOUBLE), 'NaN')
    END;
COMMENT ON MACRO imb._mass IS
    'A checked weight: 1 if none is given, and NULL where it is missing.';

CREATE OR REPLACE MACRO imb._at_least(score, threshold) AS
    CAST(score AS DOUBLE) >= CASE
        WHEN typeof(score) = 'FLOAT' THEN CAST(CAST(CAST(threshold AS DOUBLE) AS FLOAT) AS DOUBLE)
        ELSE CAST(threshold AS DOUBLE)
    END;
COMMENT ON MACRO imb._at_least IS
    'Whether a score reaches a threshold, compared in the type of the score.';

-- ====================================================================================================
-- Aggregate macros, for any GROUP BY.

CREATE OR REPLACE MACRO imb._running(masses) AS
    invoke(lambda imb_terms: CASE
        WHEN list_min(imb_terms) = 1 AND list_max(imb_terms) = 1 THEN CAST(range(1, len(imb_terms) + 1) AS DOUBLE[])
        -- Each pass adds the list to itself, moved along by twice as much as in the pass before.
        ELSE list_reduce(
            list_transform(range(CAST(ceil(log2(len(imb_terms) + 1)) AS INTEGER)), lambda imb_pass: [pow(2, imb_pass)]),
            lambda imb_sums, imb_shift: list_transform(
                list_zip(imb_sums, list_resize([0e0], CAST(imb_shift[1] AS BIGINT), 0) || imb_sums, true),
                lambda imb_pair: imb_pair[1] + imb_pair[2]),
            imb_terms)
    END, masses);
COMMENT ON MACRO imb._running IS
    'The running sums of a list. A subquery over unnest would be simpler, but ignores the memory limit.';

CREATE OR REPLACE MACRO imb._with_previous(sums) AS
    invoke(lambda imb_sums: list_zip(imb_sums, list_prepend(0, imb_sums), true), sums);
COMMENT ON MACRO imb._with_previous IS
    'Each running sum, paired with the one before it.';

CREATE OR REPLACE MACRO imb._cells(ranked, all_neg) AS
    invoke(lambda imb_ranked, imb_all_neg:
        invoke(lambda imb_masses, imb_is_hit, imb_ends_tie:
            invoke(lambda imb_hits, imb_rows:
                invoke(lambda imb_all_pos: list_transform(list_zip(imb_hits, imb_rows), lambda imb_cell: {
                    pos: imb_cell[1][1] - imb_cell[1][2],
                    neg: (imb_cell[2][1] - imb_cell[2][2]) - (imb_cell[1][1] - imb_cell[1][2]),
                    pos_above: imb_cell[1][1],
                    neg_above: imb_cell[2][1] - imb_cell[1][1],
                    all_pos: imb_all_pos,
                    all_neg: imb_all_neg
                }), imb_hits[-1][1]),
                -- The mass of the positives, and of all rows, through each tie that ends in a positive.
                imb._with_previous(list_where(
                    imb._running(list_where(imb_masses, imb_is_hit)), list_where(imb_ends_tie, imb_is_hit))),
                list_where(
                    imb._with_previous(list_where(imb._running(imb_masses), imb_ends_tie)),
                    list_where(imb_is_hit, imb_ends_tie))),
            list_transform(imb_ranked, lambda imb_row: CAST(imb_row.imb_mass AS DOUBLE)),
            list_transform(imb_ranked, lambda imb_row: imb_row.imb_is_positive),
            invoke(lambda imb_scores: list_transform(
                    list_zip(imb_scores, imb_scores[2:]), lambda imb_pair: imb_pair[1] IS DISTINCT FROM imb_pair[2]),
                list_transform(imb_ranked, lambda imb_row: imb_row.imb_score))),
        ranked, all_neg);
COMMENT ON MACRO imb._cells IS
    'The cells of the tally that hold positives, from rows by falling score. In a tie, positives come last.';

CREATE OR REPLACE MACRO imb._cells_of(is_positive, score, mass) AS
    imb._cells(
        list({imb_score: score, imb_is_positive: is_positive, imb_mass: mass} ORDER BY score DESC, is_positive)
            FILTER (is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0),
        coalesce(sum(mass) FILTER (NOT is_positive AND score IS NOT NULL), 0));
COMMENT ON MACRO imb._cells_of IS
    'Aggregate: the cells of the tally that hold positives, as a list.';

CREATE OR REPLACE MACRO imb._counts(is_positive, is_flagged, mass) AS
    {
        true_pos: sum(invoke(lambda is_positive, is_flagged, mass:
            CASE WHEN is_positive IS NOT NULL AND is_flagged IS NOT NULL AND mass > 0 THEN CASE WHEN is_flagged THEN CASE WHEN is_positive THEN mass ELSE 0 END ELSE 0.0 END END,
            is_positive, is_flagged, mass)),
        false_pos: sum(invoke(lambda is_positive, is_flagged, mass:
            CASE WHEN is_positive IS NOT NULL AND is_flagged IS NOT NULL AND mass > 0 THEN CASE WHEN is_flagged THEN CASE WHEN is_positive THEN 0 ELSE mass END ELSE 0.0 END END,
            is_positive, is_flagged, mass)),
        false_neg: sum(invoke(lambda is_positive, is_flagged, mass:
            CASE WHEN is_positive IS NOT NULL AND is_flagged IS NOT NULL AND mass > 0 THEN CASE WHEN is_flagged THEN 0.0 ELSE CASE WHEN is_positive THEN mass ELSE 0 END END END,
            is_positive, is_flagged, mass)),
        true_neg: sum(invoke(lambda is_positive, is_flagged, mass:
            CASE WHEN is_positive IS NOT NULL AND is_flagged IS NOT NULL AND mass > 0 THEN CASE WHEN is_flagged THEN 0.0 ELSE CASE WHEN is_positive THEN 0 ELSE mass END END END,
            is_positive, is_flagged, mass))
    };
COMMENT ON MACRO imb._counts IS
    'Aggregate: the confusion counts.';

CREATE OR REPLACE MACRO imb._confusion(label, score, threshold, weight, positive) AS
    CASE
        WHEN threshold IS NULL AND NOT imb._predictions_ok(
            label, CASE WHEN threshold IS NULL THEN score END, positive) THEN NULL
        WHEN NOT coalesce(threshold <= CAST('inf' AS DOUBLE), true)
            THEN error('threshold must be a number')
        ELSE imb._counts(imb._is_positive(label, positive), 
            CASE WHEN threshold IS NULL THEN imb._is_positive(score, positive)
                 ELSE imb._at_least(imb._score(score), threshold) END, imb._mass(weight))
    END;
COMMENT ON MACRO imb._confusion IS
    'Aggregate: the confusion counts at a threshold, or of hard predictions.';

CREATE OR REPLACE MACRO imb.roc_auc(label, score, max_fpr := 1.0, raw := false, weight := NULL,
        positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        WHEN NOT coalesce(max_fpr > 0 AND max_fpr <= 1, false)
            THEN error('max_fpr must be above 0 and at most 1')
        ELSE invoke(lambda imb_cells:
            CASE WHEN raw THEN 
            list_sum(list_transform(imb_cells, lambda c: c.pos * (coalesce(least(greatest(c.all_neg * max_fpr - (c.neg_above - c.neg), 0.0), c.neg) * least(greatest(c.all_neg * max_fpr - (c.neg_above - c.neg), 0.0), c.neg) / 2 / nullif(c.neg, 0), 0.0) + greatest(c.all_neg * max_fpr - c.neg_above, 0.0)))) / nullif(
            list_max(list_transform(imb_cells, lambda c: c.all_pos * c.all_neg)), 0) ELSE (1 + (
            list_sum(list_transform(imb_cells, lambda c: c.pos * (coalesce(least(greatest(c.all_neg * max_fpr - (c.neg_above - c.neg), 0.0), c.neg) * least(greatest(c.all_neg * max_fpr - (c.neg_above - c.neg), 0.0), c.neg) / 2 / nullif(c.neg, 0), 0.0) + greatest(c.all_neg * max_fpr - c.neg_above, 0.0)))) / nullif(
            list_max(list_transform(imb_cells, lambda c: c.all_pos * c.all_neg)), 0) - max_fpr * max_fpr / 2) / (max_fpr - max_fpr * max_fpr / 2)) / 2 END,
            imb._cells_of(imb._is_positive(label, positive), imb._score(score), imb._mass(weight)))
    END;
COMMENT ON MACRO imb.roc_auc IS
    'The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up to that false positive rate, standardised so that chance is 0.5, unless `raw`.';

CREATE OR REPLACE MACRO imb.gini(label, score, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda imb_cells:
            2 * (
            list_sum(list_transform(imb_cells, lambda c: c.pos * (c.all_neg - c.neg_above + c.neg / 2))) / nullif(
            list_max(list_transform(imb_cells, lambda c: c.all_pos * c.all_neg)), 0)) - 1,
            imb._cells_of(imb._is_positive(label, positive), imb._score(score), imb._mass(weight)))
    END;
COMMENT ON MACRO imb.gini IS
    'Twice the ROC-AUC, minus one.';

CREATE OR REPLACE MACRO imb.average_precision(label, score, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda imb_cells:
            list_sum(list_transform(imb_cells, lambda c: CASE WHEN c.pos > 0 THEN c.pos * c.pos_above / (c.pos_above + c.neg_above) END)) / nullif(
            list_max(list_transform(imb_cells, lambda c: c.all_pos)), 0),
            imb._cells_of(imb._is_positive(label, positive), imb._score(score), imb._mass(weight)))
    END;
COMMENT ON MACRO imb.average_precision IS
    'The mean, over positives, of the precision at their score. Chance gives the prevalence.';

CREATE OR REPLACE MACRO imb._prevalence(is_positive, score, mass) AS
    
    sum(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN mass * CAST(is_positive AS DOUBLE) END,
        is_positive, score, mass)) / nullif(
    sum(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN CASE WHEN is_positive THEN mass ELSE 0 END + CASE WHEN is_positive THEN 0 ELSE mass END END,
        is_positive, score, mass)), 0);
COMMENT ON MACRO imb._prevalence IS
    'Aggregate: prevalence of checked columns.';

CREATE OR REPLACE MACRO imb.prevalence(label, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE imb._prevalence(imb._is_positive(label, positive), 0, imb._mass(weight))
    END;
COMMENT ON MACRO imb.prevalence IS
    'The share of rows that are positive.';

CREATE OR REPLACE MACRO imb._log_loss(is_positive, score, mass, eps) AS
    CASE WHEN 
    min(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN score END,
        is_positive, score, mass)) >= 0 AND 
    max(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN score END,
        is_positive, score, mass)) <= 1 THEN 
    sum(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN mass * (-ln(least(greatest(CASE WHEN is_positive THEN CAST(score AS DOUBLE) ELSE 1 - CAST(score AS DOUBLE) END, eps), 1 - CAST(eps AS DOUBLE)))) END,
        is_positive, score, mass)) / nullif(
    sum(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN CASE WHEN is_positive THEN mass ELSE 0 END + CASE WHEN is_positive THEN 0 ELSE mass END END,
        is_positive, score, mass)), 0) END;
COMMENT ON MACRO imb._log_loss IS
    'Aggregate: log_loss of checked columns.';

CREATE OR REPLACE MACRO imb.log_loss(label, score, eps := 1e-15, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        WHEN NOT coalesce(eps > 0 AND eps < 0.5, false)
            THEN error('eps must be above 0 and below 0.5')
        ELSE imb._log_loss(imb._is_positive(label, positive), imb._score(score), imb._mass(weight), eps)
    END;
COMMENT ON MACRO imb.log_loss IS
    'The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 - `eps`].';

CREATE OR REPLACE MACRO imb._brier(is_positive, score, mass) AS
    CASE WHEN 
    min(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN score END,
        is_positive, score, mass)) >= 0 AND 
    max(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN score END,
        is_positive, score, mass)) <= 1 THEN 
    sum(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN mass * ((CAST(score AS DOUBLE) - CAST(is_positive AS DOUBLE)) * (CAST(score AS DOUBLE) - CAST(is_positive AS DOUBLE))) END,
        is_positive, score, mass)) / nullif(
    sum(invoke(lambda is_positive, score, mass:
        CASE WHEN is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0 THEN CASE WHEN is_positive THEN mass ELSE 0 END + CASE WHEN is_positive THEN 0 ELSE mass END END,
        is_positive, score, mass)), 0) END;
COMMENT ON MACRO imb._brier IS
    'Aggregate: brier of checked columns.';

CREATE OR REPLACE MACRO imb.brier(label, score, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE imb._brier(imb._is_positive(label, positive), imb._score(score), imb._mass(weight))
    END;
COMMENT ON MACRO imb.brier IS
    'The mean squared distance between the probability and the outcome.';

CREATE OR REPLACE MACRO imb.tp(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.tp IS
    'True positives: the weight of flagged positives. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fp(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.false_pos END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.fp IS
    'False positives: the weight of flagged negatives. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fn(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.false_neg END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.fn IS
    'False negatives: the weight of missed positives. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.tn(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_neg END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.tn IS
    'True negatives: the weight of negatives that are not flagged. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.accuracy(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.true_pos + c.true_neg) / nullif(c.true_pos + c.false_pos + c.false_neg + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.accuracy IS
    'The share of rows decided rightly. With rare positives, flagging nothing scores high. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.precision(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos / nullif(c.true_pos + c.false_pos, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.precision IS
    'The share of flagged rows that are positive. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.recall(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos / nullif(c.true_pos + c.false_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.recall IS
    'The share of positives that are flagged. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.specificity(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_neg / nullif(c.false_pos + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.specificity IS
    'The share of negatives that are not flagged. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fpr(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.false_pos / nullif(c.false_pos + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.fpr IS
    'False positive rate: the share of negatives that are flagged. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fnr(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.false_neg / nullif(c.true_pos + c.false_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.fnr IS
    'False negative rate: the share of positives that are missed. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.npv(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_neg / nullif(c.false_neg + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.npv IS
    'Negative predictive value: the share of unflagged rows that are negative. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.f1(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.true_pos + c.true_pos * 1 * 1) / nullif((c.true_pos + c.false_neg) * 1 * 1 + (c.true_pos + c.false_pos), 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.f1 IS
    'The harmonic mean of precision and recall. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fbeta(label, score, threshold := NULL, beta := NULL, weight := NULL,
        positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        WHEN NOT coalesce(beta >= 0 AND beta < CAST('inf' AS DOUBLE), false)
            THEN error('beta must be finite and not negative')
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.true_pos + c.true_pos * beta * beta) / nullif((c.true_pos + c.false_neg) * beta * beta + (c.true_pos + c.false_pos), 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.fbeta IS
    'Like F1, with recall counting `beta` times as much as precision. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.jaccard(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos / nullif(c.true_pos + c.false_pos + c.false_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.jaccard IS
    'Of the rows that are positive or flagged, the share that are both. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.balanced_accuracy(label, score, threshold := NULL, weight := NULL,
        positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.true_pos / nullif(c.true_pos + c.false_neg, 0) + c.true_neg / nullif(c.false_pos + c.true_neg, 0)) / 2 END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.balanced_accuracy IS
    'The mean of recall and specificity. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.mcc(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.true_pos * c.true_neg - c.false_pos * c.false_neg) / nullif(sqrt((c.true_pos + c.false_pos) * (c.false_neg + c.true_neg) * ((c.true_pos + c.false_neg) * (c.false_pos + c.true_neg))), 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.mcc IS
    'Matthews'' correlation between flags and labels. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.g_mean(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN sqrt(c.true_pos / nullif(c.true_pos + c.false_neg, 0) * (c.true_neg / nullif(c.false_pos + c.true_neg, 0))) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.g_mean IS
    'The geometric mean of recall and specificity. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.kappa(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN 2 * (c.true_pos * c.true_neg - c.false_pos * c.false_neg) / nullif((c.true_pos + c.false_pos) * (c.false_pos + c.true_neg) + (c.true_pos + c.false_neg) * (c.false_neg + c.true_neg), 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.kappa IS
    'Cohen''s kappa: agreement between flags and labels beyond chance. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.youden_j(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos / nullif(c.true_pos + c.false_neg, 0) - c.false_pos / nullif(c.false_pos + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.youden_j IS
    'Youden''s J: recall minus the false positive rate. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.lift(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos * (c.true_pos + c.false_pos + c.false_neg + c.true_neg) / nullif((c.true_pos + c.false_pos) * (c.true_pos + c.false_neg), 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.lift IS
    'Precision as a multiple of prevalence. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.diagnostic_odds_ratio(label, score, threshold := NULL, weight := NULL,
        positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.true_pos * c.true_neg / nullif(c.false_pos * c.false_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.diagnostic_odds_ratio IS
    'The odds that a positive is flagged, over the odds that a negative is. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.flag_rate(label, score, threshold := NULL, weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.true_pos + c.false_pos) / nullif(c.true_pos + c.false_pos + c.false_neg + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.flag_rate IS
    'The share of rows that are flagged. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.cost(label, score, threshold := NULL, fp := NULL, fn := NULL, tp := 0.0,
        weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        WHEN NOT coalesce(fp >= 0 AND fp < CAST('inf' AS DOUBLE), false)
            THEN error('fp must be finite and not negative')
        WHEN NOT coalesce(fn >= 0 AND fn < CAST('inf' AS DOUBLE), false)
            THEN error('fn must be finite and not negative')
        WHEN NOT coalesce(tp >= 0 AND tp < CAST('inf' AS DOUBLE), false)
            THEN error('tp must be finite and not negative')
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN (c.false_pos * fp + c.false_neg * fn + c.true_pos * tp) / nullif(c.true_pos + c.false_pos + c.false_neg + c.true_neg, 0) END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.cost IS
    'The mean cost of a row, when a false positive costs `fp`, a false negative `fn` and a true positive `tp`. Each is a number, or a column. Without a threshold, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.total_cost(label, score, threshold := NULL, fp := NULL, fn := NULL, tp := 0.0,
        weight := NULL, positive := NULL) AS
    CASE
        WHEN NOT imb._labels_ok(label, positive) THEN NULL
        WHEN NOT coalesce(fp >= 0 AND fp < CAST('inf' AS DOUBLE), false)
            THEN error('fp must be finite and not negative')
        WHEN NOT coalesce(fn >= 0 AND fn < CAST('inf' AS DOUBLE), false)
            THEN error('fn must be finite and not negative')
        WHEN NOT coalesce(tp >= 0 AND tp < CAST('inf' AS DOUBLE), false)
            THEN error('tp must be finite and not negative')
        ELSE invoke(lambda c:
            CASE WHEN c.true_pos + c.false_pos + c.false_neg + c.true_neg > 0 THEN c.false_pos * fp + c.false_neg * fn + c.true_pos * tp END,
            imb._confusion(label, score, threshold, weight, positive))
    END;
COMMENT ON MACRO imb.total_cost IS
    'The cost of all rows together. Without a threshold, score holds hard predictions.';

-- ====================================================================================================
-- Table macros: every metric at every cut, for tables of any size.

CREATE OR REPLACE MACRO imb._labels(source, label, positive) AS TABLE
    WITH imb_seen AS NOT MATERIALIZED (
        SELECT DISTINCT label AS spelled
        FROM query_table(source)
    ),
    imb_sided AS NOT MATERIALIZED (
        SELECT *, imb._is_positive(spelled, positive) AS is_positive
        FROM imb_seen
    )
    SELECT
        list(spelled) FILTER (is_positive) AS imb_positive,
        list(spelled) FILTER (NOT is_positive) AS imb_negative
    FROM imb_sided
    HAVING imb._labels_ok(spelled, positive);
COMMENT ON MACRO TABLE imb._labels IS
    'The step imb_labels: the stored values of each class, or an error if they are not two classes.';

CREATE OR REPLACE MACRO imb._marked(source, label, score, other, weight, "by", labels_step) AS TABLE
    WITH imb_read AS NOT MATERIALIZED (
        SELECT
            "by" AS segment_keys,
            CASE WHEN list_contains(imb_negative, label) THEN false
                 WHEN list_contains(imb_positive, label) THEN true END AS is_positive,
            score AS value,
            other AS other_value,
            imb._mass(weight) AS mass,
            typeof("by") != typeof({}) AS has_segments,
            typeof(weight) != typeof(NULL) AS has_weights
        FROM query_table(source), query_table(labels_step)
    )
    SELECT
        *,
        is_positive IS NOT NULL AND (value IS NOT NULL OR other_value IS NOT NULL) AND mass IS NOT NULL AS usable,
        CASE WHEN is_positive THEN mass ELSE 0 END AS pos,
        CASE WHEN is_positive THEN 0 ELSE mass END AS neg
    FROM imb_read;
COMMENT ON MACRO TABLE imb._marked IS
    'The step imb_marked: every row, with its checked values.';

CREATE OR REPLACE MACRO imb._segments(marked_step) AS TABLE
    WITH imb_counted AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            row_number() OVER (ORDER BY segment_keys) AS segment,
            count(CASE WHEN usable THEN 1 END) AS n,
            count(CASE WHEN usable AND is_positive THEN 1 END) AS positives,
            count(CASE WHEN NOT usable THEN 1 END) AS dropped,
            coalesce(sum(CASE WHEN usable THEN mass END), 0) AS total_weight
        FROM query_table(marked_step)
        GROUP BY segment_keys
    )
    SELECT imb_counted.*
    FROM (SELECT 1) LEFT JOIN imb_counted ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0');
COMMENT ON MACRO TABLE imb._segments IS
    'The step imb_segments: their numbers and counts of rows, or an error if no row is usable.';

CREATE OR REPLACE MACRO imb._rows(marked_step, segments_step) AS TABLE
    SELECT segment, r.*
    FROM query_table(marked_step) r
    JOIN query_table(segments_step) s ON r.segment_keys IS NOT DISTINCT FROM s.segment_keys
    WHERE usable AND mass > 0;
COMMENT ON MACRO TABLE imb._rows IS
    'The step imb_rows: the usable rows.';

CREATE OR REPLACE MACRO imb._tally(rows_step, segments_step, top_mass := NULL, row_filter := true) AS TABLE
    WITH imb_chosen AS NOT MATERIALIZED (
        SELECT *
        FROM query_table(rows_step)
        WHERE row_filter
    ),
    imb_placed AS NOT MATERIALIZED (
        SELECT
            segment,
            value AS value,
            pos,
            neg,
            min(CASE WHEN is_positive THEN value END) OVER (PARTITION BY segment ORDER BY value DESC) AS nearest_positive,
            sum(mass) OVER (PARTITION BY segment ORDER BY value DESC) AS running
        FROM imb_chosen
    ),
    imb_cells AS NOT MATERIALIZED (
        SELECT segment, max(value) AS value, sum(pos) AS pos, sum(neg) AS neg
        FROM imb_placed JOIN query_table(segments_step) USING (segment)
        GROUP BY segment, coalesce(nearest_positive, value), value = nearest_positive, running >= top_mass * 0.999999999999e0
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
    )
    SELECT segment, value, pos, neg, pos_above, neg_above, all_pos, all_neg
    FROM imb_tally;
COMMENT ON MACRO TABLE imb._tally IS
    'The score tally. A cell starts at top_mass, an expression that may use total_weight.';

CREATE OR REPLACE MACRO imb._positive_cells(marked_step, rows_step, segments_step) AS TABLE
    WITH imb_chosen AS NOT MATERIALIZED (
        SELECT *
        FROM query_table(marked_step)
        WHERE usable AND NOT has_segments AND NOT has_weights
    ),
    imb_scored AS NOT MATERIALIZED (
        SELECT is_positive, value AS value
        FROM imb_chosen
    ),
    imb_ranked AS NOT MATERIALIZED (
        SELECT
            *,
            rank() OVER (ORDER BY value DESC) AS first_rank,
            cume_dist() OVER (ORDER BY value DESC) AS last_share
        FROM imb_scored
    ),
    imb_hits AS NOT MATERIALIZED (
        SELECT
            *,
            rank() OVER (ORDER BY value DESC) AS first_pos,
            round(cume_dist() OVER (ORDER BY value DESC) * positives) AS pos_above,
            round(last_share * n) AS last_rank
        FROM imb_ranked CROSS JOIN query_table(segments_step)
        WHERE is_positive
    ),
    imb_tally AS NOT MATERIALIZED (
        SELECT
            value,
            CAST(1 AS DOUBLE) AS pos,
            (last_rank - first_rank) - (pos_above - first_pos) AS neg,
            pos_above,
            last_rank - pos_above AS neg_above,
            CAST(positives AS DOUBLE) AS all_pos,
            CAST(n - positives AS DOUBLE) AS all_neg
        FROM imb_hits
    ),
    imb_chosen_2 AS NOT MATERIALIZED (
        SELECT *
        FROM query_table(rows_step)
        WHERE has_segments AND NOT has_weights
    ),
    imb_scored_2 AS NOT MATERIALIZED (
        SELECT segment, is_positive, value AS value
        FROM imb_chosen_2
    ),
    imb_ranked_2 AS NOT MATERIALIZED (
        SELECT
            *,
            rank() OVER (PARTITION BY segment ORDER BY value DESC) AS first_rank,
            cume_dist() OVER (PARTITION BY segment ORDER BY value DESC) AS last_share
        FROM imb_scored_2
    ),
    imb_hits_2 AS NOT MATERIALIZED (
        SELECT
            *,
            rank() OVER (PARTITION BY segment ORDER BY value DESC) AS first_pos,
            round(cume_dist() OVER (PARTITION BY segment ORDER BY value DESC) * positives) AS pos_above,
            round(last_share * n) AS last_rank
        FROM imb_ranked_2 JOIN query_table(segments_step) USING (segment)
        WHERE is_positive
    ),
    imb_tally_2 AS NOT MATERIALIZED (
        SELECT
            segment,
            value,
            CAST(1 AS DOUBLE) AS pos,
            (last_rank - first_rank) - (pos_above - first_pos) AS neg,
            pos_above,
            last_rank - pos_above AS neg_above,
            CAST(positives AS DOUBLE) AS all_pos,
            CAST(n - positives AS DOUBLE) AS all_neg
        FROM imb_hits_2
    )
    SELECT 1 AS segment, value, pos, neg, pos_above, neg_above, all_pos, all_neg
    FROM imb_tally
    UNION ALL
    SELECT segment, value, pos, neg, pos_above, neg_above, all_pos, all_neg
    FROM imb_tally_2
    UNION ALL
    SELECT *
    FROM imb._tally(rows_step, segments_step, row_filter := has_weights);
COMMENT ON MACRO TABLE imb._positive_cells IS
    'The tally''s cells that hold positives: from ranks if there are no weights.';

CREATE OR REPLACE MACRO imb._rest(whole, part) AS
    CASE WHEN whole - part > whole * 1e-12 THEN whole - part ELSE 0.0 END;
COMMENT ON MACRO imb._rest IS
    'The rest of a sum, without rounding dust.';

CREATE OR REPLACE MACRO imb._cuts_given(threshold, k, fraction, "precision", recall, fpr, best) AS
    CAST(threshold IS NOT NULL AS INTEGER)
    + CAST(k IS NOT NULL AS INTEGER)
    + CAST(fraction IS NOT NULL AS INTEGER)
    + CAST("precision" IS NOT NULL AS INTEGER)
    + CAST(recall IS NOT NULL AS INTEGER)
    + CAST(fpr IS NOT NULL AS INTEGER)
    + CAST(best AS INTEGER);
COMMENT ON MACRO imb._cuts_given IS
    'How many cuts a call gives.';

CREATE OR REPLACE MACRO imb._at_threshold(step, threshold) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, coalesce(other_value, imb._at_least(value, threshold)) AS is_flagged
        FROM query_table(step)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(CASE WHEN is_flagged THEN pos ELSE 0.0 END) AS true_pos,
            sum(CASE WHEN is_flagged THEN neg ELSE 0.0 END) AS false_pos,
            sum(CASE WHEN is_flagged THEN 0.0 ELSE pos END) AS false_neg,
            sum(CASE WHEN is_flagged THEN 0.0 ELSE neg END) AS true_neg
        FROM imb_step
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            true_pos AS true_pos_at_cut,
            false_pos AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            threshold AS score_at_cut
        FROM imb_reduced
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_threshold IS
    'The confusion counts at a cut by threshold.';

CREATE OR REPLACE MACRO imb._at_k(step, k) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, least(all_pos + all_neg, k) AS reach
        FROM query_table(step)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN pos + neg > 0 THEN greatest((reach - (pos_above + neg_above - (pos + neg))) / (pos + neg), 0.0) END AS share,
            pos_above + neg_above >= reach * 0.999999999999e0 AS eligible
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN pos_above ELSE pos_above - pos + share * pos END END) AS cut_pos,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN neg_above ELSE neg_above - neg + share * neg END END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_pos) AS pos_total,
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
            flagged_pos AS true_pos_at_cut,
            flagged_neg AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            cut_score AS score_at_cut
        FROM imb_derived_2
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_k IS
    'The confusion counts at a cut by k.';

CREATE OR REPLACE MACRO imb._at_fraction(step, fraction) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, (all_pos + all_neg) * fraction AS reach
        FROM query_table(step)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN pos + neg > 0 THEN greatest((reach - (pos_above + neg_above - (pos + neg))) / (pos + neg), 0.0) END AS share,
            pos_above + neg_above >= reach * 0.999999999999e0 AS eligible
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN pos_above ELSE pos_above - pos + share * pos END END) AS cut_pos,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN neg_above ELSE neg_above - neg + share * neg END END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_pos) AS pos_total,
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
            flagged_pos AS true_pos_at_cut,
            flagged_neg AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            cut_score AS score_at_cut
        FROM imb_derived_2
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_fraction IS
    'The confusion counts at a cut by fraction.';

CREATE OR REPLACE MACRO imb._at_precision(step, "precision") AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN pos_above / nullif(pos_above + neg_above, 0) >= "precision" - 1e-12 THEN pos_above / nullif(pos_above + CASE WHEN all_pos - pos_above > all_pos * 1e-12 THEN all_pos - pos_above ELSE 0.0 END, 0) END AS merit
        FROM query_table(step)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, max(merit) OVER (PARTITION BY segment) AS highest_merit
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT *, merit >= highest_merit - greatest(abs(highest_merit), 1.0) * 1e-12 AS eligible
        FROM imb_step_2
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN pos_above END) AS cut_pos,
            min(CASE WHEN eligible THEN neg_above END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_pos) AS pos_total,
            max(all_neg) AS neg_total
        FROM imb_step_3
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
            flagged_pos AS true_pos_at_cut,
            flagged_neg AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            cut_score AS score_at_cut
        FROM imb_derived_2
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_precision IS
    'The confusion counts at a cut by precision.';

CREATE OR REPLACE MACRO imb._at_recall(step, recall) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN pos_above / nullif(pos_above + CASE WHEN all_pos - pos_above > all_pos * 1e-12 THEN all_pos - pos_above ELSE 0.0 END, 0) >= recall - 1e-12 THEN pos_above / nullif(pos_above + neg_above, 0) END AS merit
        FROM query_table(step)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, max(merit) OVER (PARTITION BY segment) AS highest_merit
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT *, merit >= highest_merit - greatest(abs(highest_merit), 1.0) * 1e-12 AS eligible
        FROM imb_step_2
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN pos_above END) AS cut_pos,
            min(CASE WHEN eligible THEN neg_above END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_pos) AS pos_total,
            max(all_neg) AS neg_total
        FROM imb_step_3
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
            flagged_pos AS true_pos_at_cut,
            flagged_neg AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            cut_score AS score_at_cut
        FROM imb_derived_2
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_recall IS
    'The confusion counts at a cut by recall.';

CREATE OR REPLACE MACRO imb._at_fpr(step, fpr) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN neg_above / nullif(neg_above + CASE WHEN all_neg - neg_above > all_neg * 1e-12 THEN all_neg - neg_above ELSE 0.0 END, 0) <= fpr + 1e-12 THEN pos_above / nullif(pos_above + CASE WHEN all_pos - pos_above > all_pos * 1e-12 THEN all_pos - pos_above ELSE 0.0 END, 0) END AS merit
        FROM query_table(step)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, max(merit) OVER (PARTITION BY segment) AS highest_merit
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT *, merit >= highest_merit - greatest(abs(highest_merit), 1.0) * 1e-12 AS eligible
        FROM imb_step_2
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN pos_above END) AS cut_pos,
            min(CASE WHEN eligible THEN neg_above END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_pos) AS pos_total,
            max(all_neg) AS neg_total
        FROM imb_step_3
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
            flagged_pos AS true_pos_at_cut,
            flagged_neg AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            cut_score AS score_at_cut
        FROM imb_derived_2
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_fpr IS
    'The confusion counts at a cut by fpr.';

CREATE OR REPLACE MACRO imb._at_best(step, cell_merit, idle_merit) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, cell_merit AS merit
        FROM query_table(step)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, max(merit) OVER (PARTITION BY segment) AS highest_merit
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT *, merit >= highest_merit - greatest(abs(highest_merit), 1.0) * 1e-12 AS eligible
        FROM imb_step_2
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN pos_above END) AS cut_pos,
            min(CASE WHEN eligible THEN neg_above END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(CASE WHEN idle_merit >= coalesce(highest_merit - greatest(abs(highest_merit), 1.0) * 1e-12, CAST('-inf' AS DOUBLE)) THEN CAST(value AS DOUBLE) END) AS top_if_idle,
            max(all_pos) AS pos_total,
            max(all_neg) AS neg_total
        FROM imb_step_3
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN top_if_idle < CAST('inf' AS DOUBLE) THEN 0.0 ELSE cut_pos END AS flagged_pos,
            CASE WHEN top_if_idle < CAST('inf' AS DOUBLE) THEN 0.0 ELSE cut_neg END AS flagged_neg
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
            flagged_pos AS true_pos_at_cut,
            flagged_neg AS false_pos_at_cut,
            false_neg AS false_neg_at_cut,
            true_neg AS true_neg_at_cut,
            CASE WHEN top_if_idle < CAST('inf' AS DOUBLE) THEN CAST('inf' AS DOUBLE) ELSE cut_score END AS score_at_cut
        FROM imb_derived_2
    )
    SELECT
        segment,
        true_pos_at_cut AS true_pos,
        false_pos_at_cut AS false_pos,
        false_neg_at_cut AS false_neg,
        true_neg_at_cut AS true_neg,
        CAST(score_at_cut AS DOUBLE) AS cut_score
    FROM imb_found;
COMMENT ON MACRO TABLE imb._at_best IS
    'The confusion counts at a cut by best.';

CREATE OR REPLACE MACRO imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction,
        "precision", recall, fpr, best, cell_merit, idle_merit) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, 
        CASE WHEN NOT imb._cuts_given(threshold, k, fraction, "precision", recall, fpr, best) = 0 THEN imb._score(score) END, 
        CASE WHEN imb._cuts_given(threshold, k, fraction, "precision", recall, fpr, best) = 0 THEN imb._is_positive(score, positive) END, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_scores AS NOT MATERIALIZED (
        SELECT *
        FROM imb._tally('imb_rows', 'imb_segments', 
            CASE WHEN k IS NOT NULL THEN least(total_weight, k) WHEN fraction IS NOT NULL THEN total_weight * fraction END)
    ),
    imb_at_cut AS NOT MATERIALIZED (
        SELECT *
        FROM imb._at_threshold('imb_rows', threshold)
        WHERE threshold IS NOT NULL OR imb._cuts_given(threshold, k, fraction, "precision", recall, fpr, best) = 0
        UNION ALL
        SELECT *
        FROM imb._at_k('imb_scores', k)
        WHERE k IS NOT NULL
        UNION ALL
        SELECT *
        FROM imb._at_fraction('imb_scores', fraction)
        WHERE fraction IS NOT NULL
        UNION ALL
        SELECT *
        FROM imb._at_precision('imb_scores', "precision")
        WHERE "precision" IS NOT NULL
        UNION ALL
        SELECT *
        FROM imb._at_recall('imb_scores', recall)
        WHERE recall IS NOT NULL
        UNION ALL
        SELECT *
        FROM imb._at_fpr('imb_scores', fpr)
        WHERE fpr IS NOT NULL
        UNION ALL
        SELECT *
        FROM imb._at_best('imb_scores', cell_merit, idle_merit)
        WHERE best
    )
    SELECT *
    FROM imb_segments LEFT JOIN imb_at_cut USING (segment)
    WHERE CASE
        WHEN NOT (
            SELECT imb._predictions_ok(label, score, positive)
            FROM query_table(source)
            WHERE imb._cuts_given(threshold, k, fraction, "precision", recall, fpr, best) = 0) THEN NULL
        WHEN imb._cuts_given(threshold, k, fraction, "precision", recall, fpr, best) > 1
            THEN error('give one cut, not several')
        WHEN NOT coalesce(threshold <= CAST('inf' AS DOUBLE), true)
            THEN error('threshold must be a number')
        WHEN NOT coalesce(k >= 1, true)
            THEN error('k must be a count of at least 1 (write a share as 1%, and a score as threshold=0.3)')
        WHEN NOT coalesce(fraction > 0 AND fraction <= 1, true)
            THEN error('fraction must be above 0 and at most 1')
        WHEN NOT coalesce("precision" >= 0 AND "precision" <= 1, true)
            THEN error('precision must be between 0 and 1')
        WHEN NOT coalesce(recall >= 0 AND recall <= 1, true)
            THEN error('recall must be between 0 and 1')
        WHEN NOT coalesce(fpr >= 0 AND fpr <= 1, true)
            THEN error('fpr must be between 0 and 1')
        ELSE true
    END;
COMMENT ON MACRO TABLE imb._at_cut IS
    'The confusion counts at whichever cut is given. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.roc_auc(source, label, score, max_fpr := 1.0, raw := false, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_step AS NOT MATERIALIZED (
        SELECT *, least(greatest(all_neg * max_fpr - (neg_above - neg), 0.0), neg) AS climbed
        FROM imb._positive_cells('imb_marked', 'imb_rows', 'imb_segments')
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(pos * (coalesce(climbed * climbed / 2 / nullif(neg, 0), 0.0) + greatest(all_neg * max_fpr - neg_above, 0.0))) AS area,
            max(all_pos * all_neg) AS pairs
        FROM imb_step
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            CASE WHEN raw THEN area / nullif(pairs, 0) ELSE (1 + (area / nullif(pairs, 0) - max_fpr * max_fpr / 2) / (max_fpr - max_fpr * max_fpr / 2)) / 2 END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    WHERE CASE
        WHEN NOT coalesce(max_fpr > 0 AND max_fpr <= 1, false)
            THEN error('max_fpr must be above 0 and at most 1')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.roc_auc IS
    'The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up to that false positive rate, standardised so that chance is 0.5, unless `raw`.';

CREATE OR REPLACE MACRO imb.gini(source, label, score, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(pos * (all_neg - neg_above + neg / 2)) AS rank_sum,
            max(all_pos * all_neg) AS pairs
        FROM imb._positive_cells('imb_marked', 'imb_rows', 'imb_segments')
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT segment, 2 * (rank_sum / nullif(pairs, 0)) - 1 AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.gini IS
    'Twice the ROC-AUC, minus one.';

CREATE OR REPLACE MACRO imb.average_precision(source, label, score, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(CASE WHEN pos > 0 THEN pos * pos_above / (pos_above + neg_above) END) AS precision_sum,
            max(all_pos) AS pos_total
        FROM imb._positive_cells('imb_marked', 'imb_rows', 'imb_segments')
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT segment, precision_sum / nullif(pos_total, 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.average_precision IS
    'The mean, over positives, of the precision at their score. Chance gives the prevalence.';

CREATE OR REPLACE MACRO imb.ks(source, label, score, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            max(abs(pos_above / nullif(all_pos, 0) - neg_above / nullif(all_neg, 0))) AS widest_gap
        FROM imb._tally('imb_rows', 'imb_segments', NULL)
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT segment, widest_gap AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.ks IS
    'Kolmogorov-Smirnov: the widest gap between the two classes'' score distributions.';

CREATE OR REPLACE MACRO imb.prevalence(source, label, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, 0, NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(mass * CAST(is_positive AS DOUBLE)) AS prevalence_sum,
            sum(pos + neg) AS total_mass
        FROM imb_rows
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT segment, prevalence_sum / nullif(total_mass, 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.prevalence IS
    'The share of rows that are positive.';

CREATE OR REPLACE MACRO imb.log_loss(source, label, score, eps := 1e-15, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(mass * (-ln(least(greatest(CASE WHEN is_positive THEN CAST(value AS DOUBLE) ELSE 1 - CAST(value AS DOUBLE) END, eps), 1 - CAST(eps AS DOUBLE))))) AS log_loss_sum,
            sum(pos + neg) AS total_mass,
            min(value) AS lowest,
            max(value) AS highest
        FROM imb_rows
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            CASE WHEN lowest >= 0 AND highest <= 1 THEN log_loss_sum / nullif(total_mass, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    WHERE CASE
        WHEN NOT coalesce(eps > 0 AND eps < 0.5, false)
            THEN error('eps must be above 0 and below 0.5')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.log_loss IS
    'The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 - `eps`].';

CREATE OR REPLACE MACRO imb.brier(source, label, score, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(mass * ((CAST(value AS DOUBLE) - CAST(is_positive AS DOUBLE)) * (CAST(value AS DOUBLE) - CAST(is_positive AS DOUBLE)))) AS brier_sum,
            sum(pos + neg) AS total_mass,
            min(value) AS lowest,
            max(value) AS highest
        FROM imb_rows
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            CASE WHEN lowest >= 0 AND highest <= 1 THEN brier_sum / nullif(total_mass, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, positives, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.brier IS
    'The mean squared distance between the probability and the outcome.';

CREATE OR REPLACE MACRO imb.tp(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT segment_keys.*, true_pos AS estimate, cut_score AS threshold, n, positives, dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above, 
        all_pos * 0)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.tp IS
    'True positives: the weight of flagged positives. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fp(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT segment_keys.*, false_pos AS estimate, cut_score AS threshold, n, positives, dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        -neg_above, 
        -(all_neg * 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.fp IS
    'False positives: the weight of flagged negatives. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fn(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT segment_keys.*, false_neg AS estimate, cut_score AS threshold, n, positives, dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        -imb._rest(all_pos, pos_above), 
        -all_pos)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.fn IS
    'False negatives: the weight of missed positives. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.tn(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT segment_keys.*, true_neg AS estimate, cut_score AS threshold, n, positives, dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        imb._rest(all_neg, neg_above), 
        all_neg)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.tn IS
    'True negatives: the weight of negatives that are not flagged. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.accuracy(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (true_pos + true_neg) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        (pos_above + imb._rest(all_neg, neg_above)) / nullif(pos_above + neg_above + imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above), 0), 
        (all_pos * 0 + all_neg) / nullif(all_pos * 0 + all_neg * 0 + all_pos + all_neg, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.accuracy IS
    'The share of rows decided rightly. With rare positives, flagging nothing scores high. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.precision(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_pos / nullif(true_pos + false_pos, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above / nullif(pos_above + neg_above, 0), 
        all_pos * 0 / nullif(all_pos * 0 + all_neg * 0, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.precision IS
    'The share of flagged rows that are positive. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.recall(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_pos / nullif(true_pos + false_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above / nullif(pos_above + imb._rest(all_pos, pos_above), 0), 
        all_pos * 0 / nullif(all_pos * 0 + all_pos, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.recall IS
    'The share of positives that are flagged. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.specificity(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_neg / nullif(false_pos + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        imb._rest(all_neg, neg_above) / nullif(neg_above + imb._rest(all_neg, neg_above), 0), 
        all_neg / nullif(all_neg * 0 + all_neg, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.specificity IS
    'The share of negatives that are not flagged. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fpr(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        false_pos / nullif(false_pos + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        -(neg_above / nullif(neg_above + imb._rest(all_neg, neg_above), 0)), 
        -(all_neg * 0 / nullif(all_neg * 0 + all_neg, 0)))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.fpr IS
    'False positive rate: the share of negatives that are flagged. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fnr(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        false_neg / nullif(true_pos + false_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        -(imb._rest(all_pos, pos_above) / nullif(pos_above + imb._rest(all_pos, pos_above), 0)), 
        -(all_pos / nullif(all_pos * 0 + all_pos, 0)))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.fnr IS
    'False negative rate: the share of positives that are missed. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.npv(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_neg / nullif(false_neg + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        imb._rest(all_neg, neg_above) / nullif(imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above), 0), 
        all_neg / nullif(all_pos + all_neg, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.npv IS
    'Negative predictive value: the share of unflagged rows that are negative. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.f1(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (true_pos + true_pos * 1 * 1) / nullif((true_pos + false_neg) * 1 * 1 + (true_pos + false_pos), 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        (pos_above + pos_above * 1 * 1) / nullif((pos_above + imb._rest(all_pos, pos_above)) * 1 * 1 + (pos_above + neg_above), 0), 
        (all_pos * 0 + all_pos * 0 * 1 * 1) / nullif((all_pos * 0 + all_pos) * 1 * 1 + (all_pos * 0 + all_neg * 0), 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.f1 IS
    'The harmonic mean of precision and recall. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.fbeta(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, beta := NULL, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (true_pos + true_pos * beta * beta) / nullif((true_pos + false_neg) * beta * beta + (true_pos + false_pos), 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        (pos_above + pos_above * beta * beta) / nullif((pos_above + imb._rest(all_pos, pos_above)) * beta * beta + (pos_above + neg_above), 0), 
        (all_pos * 0 + all_pos * 0 * beta * beta) / nullif((all_pos * 0 + all_pos) * beta * beta + (all_pos * 0 + all_neg * 0), 0))
    WHERE CASE
        WHEN NOT coalesce(beta >= 0 AND beta < CAST('inf' AS DOUBLE), false)
            THEN error('beta must be finite and not negative')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.fbeta IS
    'Like F1, with recall counting `beta` times as much as precision. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.jaccard(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_pos / nullif(true_pos + false_pos + false_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above / nullif(pos_above + neg_above + imb._rest(all_pos, pos_above), 0), 
        all_pos * 0 / nullif(all_pos * 0 + all_neg * 0 + all_pos, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.jaccard IS
    'Of the rows that are positive or flagged, the share that are both. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.balanced_accuracy(source, label, score, threshold := NULL, k := NULL,
        fraction := NULL, "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (true_pos / nullif(true_pos + false_neg, 0) + true_neg / nullif(false_pos + true_neg, 0)) / 2 AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        (pos_above / nullif(pos_above + imb._rest(all_pos, pos_above), 0) + imb._rest(all_neg, neg_above) / nullif(neg_above + imb._rest(all_neg, neg_above), 0)) / 2, 
        (all_pos * 0 / nullif(all_pos * 0 + all_pos, 0) + all_neg / nullif(all_neg * 0 + all_neg, 0)) / 2)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.balanced_accuracy IS
    'The mean of recall and specificity. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.mcc(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (true_pos * true_neg - false_pos * false_neg) / nullif(sqrt((true_pos + false_pos) * (false_neg + true_neg) * ((true_pos + false_neg) * (false_pos + true_neg))), 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        (pos_above * imb._rest(all_neg, neg_above) - neg_above * imb._rest(all_pos, pos_above)) / nullif(sqrt((pos_above + neg_above) * (imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above)) * ((pos_above + imb._rest(all_pos, pos_above)) * (neg_above + imb._rest(all_neg, neg_above)))), 0), 
        (all_pos * 0 * all_neg - all_neg * 0 * all_pos) / nullif(sqrt((all_pos * 0 + all_neg * 0) * (all_pos + all_neg) * ((all_pos * 0 + all_pos) * (all_neg * 0 + all_neg))), 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.mcc IS
    'Matthews'' correlation between flags and labels. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.g_mean(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        sqrt(true_pos / nullif(true_pos + false_neg, 0) * (true_neg / nullif(false_pos + true_neg, 0))) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        sqrt(pos_above / nullif(pos_above + imb._rest(all_pos, pos_above), 0) * (imb._rest(all_neg, neg_above) / nullif(neg_above + imb._rest(all_neg, neg_above), 0))), 
        sqrt(all_pos * 0 / nullif(all_pos * 0 + all_pos, 0) * (all_neg / nullif(all_neg * 0 + all_neg, 0))))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.g_mean IS
    'The geometric mean of recall and specificity. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.kappa(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        2 * (true_pos * true_neg - false_pos * false_neg) / nullif((true_pos + false_pos) * (false_pos + true_neg) + (true_pos + false_neg) * (false_neg + true_neg), 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        2 * (pos_above * imb._rest(all_neg, neg_above) - neg_above * imb._rest(all_pos, pos_above)) / nullif((pos_above + neg_above) * (neg_above + imb._rest(all_neg, neg_above)) + (pos_above + imb._rest(all_pos, pos_above)) * (imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above)), 0), 
        2 * (all_pos * 0 * all_neg - all_neg * 0 * all_pos) / nullif((all_pos * 0 + all_neg * 0) * (all_neg * 0 + all_neg) + (all_pos * 0 + all_pos) * (all_pos + all_neg), 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.kappa IS
    'Cohen''s kappa: agreement between flags and labels beyond chance. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.youden_j(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_pos / nullif(true_pos + false_neg, 0) - false_pos / nullif(false_pos + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above / nullif(pos_above + imb._rest(all_pos, pos_above), 0) - neg_above / nullif(neg_above + imb._rest(all_neg, neg_above), 0), 
        all_pos * 0 / nullif(all_pos * 0 + all_pos, 0) - all_neg * 0 / nullif(all_neg * 0 + all_neg, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.youden_j IS
    'Youden''s J: recall minus the false positive rate. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.lift(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_pos * (true_pos + false_pos + false_neg + true_neg) / nullif((true_pos + false_pos) * (true_pos + false_neg), 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above * (pos_above + neg_above + imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above)) / nullif((pos_above + neg_above) * (pos_above + imb._rest(all_pos, pos_above)), 0), 
        all_pos * 0 * (all_pos * 0 + all_neg * 0 + all_pos + all_neg) / nullif((all_pos * 0 + all_neg * 0) * (all_pos * 0 + all_pos), 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.lift IS
    'Precision as a multiple of prevalence. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.diagnostic_odds_ratio(source, label, score, threshold := NULL, k := NULL,
        fraction := NULL, "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        true_pos * true_neg / nullif(false_pos * false_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        pos_above * imb._rest(all_neg, neg_above) / nullif(neg_above * imb._rest(all_pos, pos_above), 0), 
        all_pos * 0 * all_neg / nullif(all_neg * 0 * all_pos, 0))
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.diagnostic_odds_ratio IS
    'The odds that a positive is flagged, over the odds that a negative is. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.flag_rate(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (true_pos + false_pos) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        (pos_above + neg_above) / nullif(pos_above + neg_above + imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above), 0), 
        (all_pos * 0 + all_neg * 0) / nullif(all_pos * 0 + all_neg * 0 + all_pos + all_neg, 0))
    WHERE CASE
        WHEN best THEN error('flag_rate has no best threshold')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.flag_rate IS
    'The share of rows that are flagged. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.cost(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, fp := NULL, fn := NULL, tp := 0.0,
        weight := NULL, positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        (false_pos * fp + false_neg * fn + true_pos * tp) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        -((neg_above * fp + imb._rest(all_pos, pos_above) * fn + pos_above * tp) / nullif(pos_above + neg_above + imb._rest(all_pos, pos_above) + imb._rest(all_neg, neg_above), 0)), 
        -((all_neg * 0 * fp + all_pos * fn + all_pos * 0 * tp) / nullif(all_pos * 0 + all_neg * 0 + all_pos + all_neg, 0)))
    WHERE CASE
        WHEN NOT coalesce(fp >= 0 AND fp < CAST('inf' AS DOUBLE), false)
            THEN error('fp must be finite and not negative')
        WHEN NOT coalesce(fn >= 0 AND fn < CAST('inf' AS DOUBLE), false)
            THEN error('fn must be finite and not negative')
        WHEN NOT coalesce(tp >= 0 AND tp < CAST('inf' AS DOUBLE), false)
            THEN error('tp must be finite and not negative')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.cost IS
    'The mean cost of a row, when a false positive costs `fp`, a false negative `fn` and a true positive `tp`. Each is a number, or a column. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.total_cost(source, label, score, threshold := NULL, k := NULL, fraction := NULL,
        "precision" := NULL, recall := NULL, fpr := NULL, best := false, fp := NULL, fn := NULL, tp := 0.0,
        weight := NULL, positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        false_pos * fp + false_neg * fn + true_pos * tp AS estimate,
        cut_score AS threshold,
        n,
        positives,
        dropped
    FROM imb._at_cut(source, label, score, weight, positive, "by", threshold, k, fraction, "precision", recall, fpr, best, 
        -(neg_above * fp + imb._rest(all_pos, pos_above) * fn + pos_above * tp), 
        -(all_neg * 0 * fp + all_pos * fn + all_pos * 0 * tp))
    WHERE CASE
        WHEN NOT coalesce(fp >= 0 AND fp < CAST('inf' AS DOUBLE), false)
            THEN error('fp must be finite and not negative')
        WHEN NOT coalesce(fn >= 0 AND fn < CAST('inf' AS DOUBLE), false)
            THEN error('fn must be finite and not negative')
        WHEN NOT coalesce(tp >= 0 AND tp < CAST('inf' AS DOUBLE), false)
            THEN error('tp must be finite and not negative')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.total_cost IS
    'The cost of all rows together. Give one cut. Without any, score holds hard predictions.';

CREATE OR REPLACE MACRO imb.evaluate(source, label, score, threshold := NULL, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(mass * CAST(is_positive AS DOUBLE)) AS prevalence_sum,
            sum(pos + neg) AS total_mass,
            sum(mass * (-ln(least(greatest(CASE WHEN is_positive THEN CAST(value AS DOUBLE) ELSE 1 - CAST(value AS DOUBLE) END, 1e-15), 0.999999999999999e0)))) AS log_loss_sum,
            min(value) AS lowest,
            max(value) AS highest,
            sum(mass * ((CAST(value AS DOUBLE) - CAST(is_positive AS DOUBLE)) * (CAST(value AS DOUBLE) - CAST(is_positive AS DOUBLE)))) AS brier_sum,
            sum(CASE WHEN imb._at_least(value, threshold) THEN pos ELSE 0.0 END) AS true_pos,
            sum(CASE WHEN imb._at_least(value, threshold) THEN neg ELSE 0.0 END) AS false_pos,
            sum(CASE WHEN imb._at_least(value, threshold) THEN 0.0 ELSE pos END) AS false_neg,
            sum(CASE WHEN imb._at_least(value, threshold) THEN 0.0 ELSE neg END) AS true_neg
        FROM imb_rows
        GROUP BY segment
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            prevalence_sum / nullif(total_mass, 0) AS prevalence_found,
            CASE WHEN lowest >= 0 AND highest <= 1 THEN log_loss_sum / nullif(total_mass, 0) END AS log_loss_found,
            CASE WHEN lowest >= 0 AND highest <= 1 THEN brier_sum / nullif(total_mass, 0) END AS brier_found,
            true_pos AS tp_decided,
            false_pos AS fp_decided,
            false_neg AS fn_decided,
            true_neg AS tn_decided,
            true_pos / nullif(true_pos + false_pos, 0) AS precision_decided,
            true_pos / nullif(true_pos + false_neg, 0) AS recall_decided,
            true_neg / nullif(false_pos + true_neg, 0) AS specificity_decided,
            (true_pos + true_pos * 1 * 1) / nullif((true_pos + false_neg) * 1 * 1 + (true_pos + false_pos), 0) AS f1_decided,
            (true_pos / nullif(true_pos + false_neg, 0) + true_neg / nullif(false_pos + true_neg, 0)) / 2 AS balanced_accuracy_decided,
            (true_pos * true_neg - false_pos * false_neg) / nullif(sqrt((true_pos + false_pos) * (false_neg + true_neg) * ((true_pos + false_neg) * (false_pos + true_neg))), 0) AS mcc_decided
        FROM imb_reduced
    ),
    imb_step AS NOT MATERIALIZED (
        SELECT *, (all_pos + all_neg) * 0.01 AS reach
        FROM imb._tally('imb_rows', 'imb_segments', total_weight * 0.01)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN pos + neg > 0 THEN greatest((reach - (pos_above + neg_above - (pos + neg))) / (pos + neg), 0.0) END AS share,
            pos_above + neg_above >= reach * 0.999999999999e0 AS eligible
        FROM imb_step
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(CASE WHEN pos > 0 THEN pos * pos_above / (pos_above + neg_above) END) AS precision_sum,
            max(all_pos) AS pos_total,
            sum(pos * (all_neg - neg_above + neg / 2)) AS rank_sum,
            max(all_pos * all_neg) AS pairs,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN pos_above ELSE pos_above - pos + share * pos END END) AS cut_pos,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN neg_above ELSE neg_above - neg + share * neg END END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_neg) AS neg_total
        FROM imb_step_2
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT *, cut_pos AS flagged_pos, cut_neg AS flagged_neg
        FROM imb_reduced_2
    ),
    imb_derived_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN flagged_pos >= 0 THEN CASE WHEN pos_total - flagged_pos > pos_total * 1e-12 THEN pos_total - flagged_pos ELSE 0.0 END END AS false_neg,
            CASE WHEN flagged_neg >= 0 THEN CASE WHEN neg_total - flagged_neg > neg_total * 1e-12 THEN neg_total - flagged_neg ELSE 0.0 END END AS true_neg
        FROM imb_derived
    ),
    imb_found_2 AS NOT MATERIALIZED (
        SELECT
            segment,
            precision_sum / nullif(pos_total, 0) AS average_precision_found,
            rank_sum / nullif(pairs, 0) AS roc_auc_found,
            CASE WHEN flagged_pos + flagged_neg + false_neg + true_neg > 0 THEN flagged_pos / nullif(flagged_pos + flagged_neg, 0) END AS precision_found,
            cut_score AS top_score,
            CASE WHEN flagged_pos + flagged_neg + false_neg + true_neg > 0 THEN flagged_pos / nullif(flagged_pos + false_neg, 0) END AS recall_found,
            CASE WHEN flagged_pos + flagged_neg + false_neg + true_neg > 0 THEN flagged_pos * (flagged_pos + flagged_neg + false_neg + true_neg) / nullif((flagged_pos + flagged_neg) * (flagged_pos + false_neg), 0) END AS lift_found
        FROM imb_derived_2
    ),
    imb_wide AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            n,
            positives,
            dropped,
            [
                {name: 'prevalence', found: prevalence_found, cut: CAST(NULL AS DOUBLE), shown: true},
                {name: 'average_precision', found: average_precision_found, cut: CAST(NULL AS DOUBLE), shown: true},
                {name: 'roc_auc', found: roc_auc_found, cut: CAST(NULL AS DOUBLE), shown: true},
                {name: 'precision@1%', found: precision_found, cut: CAST(top_score AS DOUBLE), shown: true},
                {name: 'recall@1%', found: recall_found, cut: CAST(top_score AS DOUBLE), shown: true},
                {name: 'lift@1%', found: lift_found, cut: CAST(top_score AS DOUBLE), shown: true},
                {name: 'log_loss', found: log_loss_found, cut: CAST(NULL AS DOUBLE), shown: bool_and(log_loss_found IS NOT NULL OR total_weight = 0) OVER ()},
                {name: 'brier', found: brier_found, cut: CAST(NULL AS DOUBLE), shown: bool_and(brier_found IS NOT NULL OR total_weight = 0) OVER ()},
                {name: 'tp', found: tp_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'fp', found: fp_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'fn', found: fn_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'tn', found: tn_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'precision', found: precision_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'recall', found: recall_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'specificity', found: specificity_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'f1', found: f1_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'balanced_accuracy', found: balanced_accuracy_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL},
                {name: 'mcc', found: mcc_decided, cut: CAST(threshold AS DOUBLE), shown: threshold IS NOT NULL}
            ] AS results
        FROM imb_segments
        LEFT JOIN imb_found USING (segment)
        LEFT JOIN imb_found_2 USING (segment)
    ),
    imb_long AS NOT MATERIALIZED (
        SELECT *, unnest(results) AS result, generate_subscripts(results, 1) AS place
        FROM imb_wide
    ),
    imb_shown AS NOT MATERIALIZED (
        SELECT *
        FROM imb_long
        WHERE result.shown
    )
    SELECT
        segment_keys.*,
        result.name AS metric,
        result.found AS estimate,
        result.cut AS threshold,
        n,
        positives,
        dropped
    FROM imb_shown
    WHERE CASE
        WHEN NOT coalesce(threshold <= CAST('inf' AS DOUBLE), true)
            THEN error('threshold must be a number')
        ELSE true
    END
    ORDER BY segment_keys, place;
COMMENT ON MACRO TABLE imb.evaluate IS
    'The default metrics for rare positives, one row for each segment and metric. A threshold adds more.';

-- ====================================================================================================
-- Regression.

CREATE OR REPLACE MACRO imb._errors(source, label, prediction, weight, "by") AS TABLE
    WITH imb_read AS NOT MATERIALIZED (
        SELECT
            "by" AS segment_keys,
            CAST(imb._score(label) AS DOUBLE) AS given,
            CAST(imb._score(prediction) AS DOUBLE) AS predicted,
            imb._mass(weight) AS mass
        FROM query_table(source)
    )
    SELECT
        *,
        given IS NOT NULL AND predicted IS NOT NULL AND mass IS NOT NULL AS usable,
        CASE WHEN given IS NOT NULL AND predicted IS NOT NULL AND mass IS NOT NULL AND mass > 0 THEN given END AS actual
    FROM imb_read;
COMMENT ON MACRO TABLE imb._errors IS
    'Every row, with its checked values.';

CREATE OR REPLACE MACRO imb._error_size(actual, predicted) AS
    invoke(lambda imb_actual, imb_predicted:
        CASE WHEN (nullif(CAST(imb_actual AS DOUBLE), 'NaN') IS NOT NULL) AND (nullif(CAST(imb_predicted AS DOUBLE), 'NaN') IS NOT NULL) THEN coalesce(nullif(abs(nullif(CAST(imb_predicted AS DOUBLE), 'NaN') - nullif(CAST(imb_actual AS DOUBLE), 'NaN')), 'NaN'), CAST('inf' AS DOUBLE)) END,
        actual, predicted);
COMMENT ON MACRO imb._error_size IS
    'The absolute error of checked columns.';

CREATE OR REPLACE MACRO imb._mae(mass, actual, predicted) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END;
COMMENT ON MACRO imb._mae IS
    'Aggregate: mae of checked columns.';

CREATE OR REPLACE MACRO imb.mae(label, prediction, weight := NULL) AS
    imb._mae(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.mae IS
    'The mean absolute error.';

CREATE OR REPLACE MACRO imb.mae(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE))) AS absolute_error_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(absolute_error_sum) < CAST('inf' AS DOUBLE) THEN absolute_error_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.mae IS
    'The mean absolute error.';

CREATE OR REPLACE MACRO imb._mse(mass, actual, predicted) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END;
COMMENT ON MACRO imb._mse IS
    'Aggregate: mse of checked columns.';

CREATE OR REPLACE MACRO imb.mse(label, prediction, weight := NULL) AS
    imb._mse(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.mse IS
    'The mean squared error.';

CREATE OR REPLACE MACRO imb.mse(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE))) AS squared_error_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(squared_error_sum) < CAST('inf' AS DOUBLE) THEN squared_error_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.mse IS
    'The mean squared error.';

CREATE OR REPLACE MACRO imb._rmse(mass, actual, predicted) AS
    sqrt(CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END);
COMMENT ON MACRO imb._rmse IS
    'Aggregate: rmse of checked columns.';

CREATE OR REPLACE MACRO imb.rmse(label, prediction, weight := NULL) AS
    imb._rmse(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.rmse IS
    'The root of the mean squared error.';

CREATE OR REPLACE MACRO imb.rmse(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE))) AS squared_error_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sqrt(CASE WHEN abs(squared_error_sum) < CAST('inf' AS DOUBLE) THEN squared_error_sum / nullif(total_mass, 0) END) AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.rmse IS
    'The root of the mean squared error.';

CREATE OR REPLACE MACRO imb._r2(mass, actual, predicted) AS
    invoke(lambda imb_rows:
        invoke(lambda imb_all_mass, imb_actual_total, imb_most_actual, imb_least_actual:
            invoke(lambda imb_squared_deviation_sum, imb_squared_error_sum, imb_total_mass, imb_deviation_sum:
                1 - CASE WHEN abs(imb_squared_error_sum) < CAST('inf' AS DOUBLE) THEN imb_squared_error_sum / nullif(imb_total_mass, 0) END / nullif(CASE WHEN CASE WHEN abs(imb_squared_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_squared_deviation_sum / nullif(imb_total_mass, 0) END - CASE WHEN abs(imb_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_deviation_sum / nullif(imb_total_mass, 0) END * CASE WHEN abs(imb_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_deviation_sum / nullif(imb_total_mass, 0) END > CASE WHEN abs(imb_squared_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_squared_deviation_sum / nullif(imb_total_mass, 0) END * 1e-12 THEN CASE WHEN abs(imb_squared_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_squared_deviation_sum / nullif(imb_total_mass, 0) END - CASE WHEN abs(imb_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_deviation_sum / nullif(imb_total_mass, 0) END * CASE WHEN abs(imb_deviation_sum) < CAST('inf' AS DOUBLE) THEN imb_deviation_sum / nullif(imb_total_mass, 0) END ELSE 0.0 END, 0),
                list_sum(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_mass[imb_at] * coalesce((imb_rows.imb_actual[imb_at] - least(greatest(imb_actual_total / imb_all_mass, imb_least_actual), imb_most_actual)) * (imb_rows.imb_actual[imb_at] - least(greatest(imb_actual_total / imb_all_mass, imb_least_actual), imb_most_actual)), CAST('inf' AS DOUBLE)))),
                list_sum(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_mass[imb_at] * coalesce((imb_rows.imb_predicted[imb_at] - imb_rows.imb_actual[imb_at]) * (imb_rows.imb_predicted[imb_at] - imb_rows.imb_actual[imb_at]), CAST('inf' AS DOUBLE)))),
                list_sum(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_mass[imb_at])),
                list_sum(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_mass[imb_at] * coalesce(imb_rows.imb_actual[imb_at] - least(greatest(imb_actual_total / imb_all_mass, imb_least_actual), imb_most_actual), CAST('inf' AS DOUBLE))))),
            list_sum(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_mass[imb_at])),
            list_sum(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_mass[imb_at] * imb_rows.imb_actual[imb_at])),
            list_max(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_actual[imb_at])),
            list_min(list_transform(imb_rows.imb_mass, lambda imb_each, imb_at: imb_rows.imb_actual[imb_at]))),
        {imb_mass: list(mass) FILTER (actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0),
            imb_actual: list(actual) FILTER (actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0),
            imb_predicted: list(predicted) FILTER (actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0)});
COMMENT ON MACRO imb._r2 IS
    'Aggregate: r2 of checked columns.';

CREATE OR REPLACE MACRO imb.r2(label, prediction, weight := NULL) AS
    imb._r2(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.r2 IS
    'One minus the mean squared error over the variance of the actuals.';

CREATE OR REPLACE MACRO imb.r2(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            min(actual) AS least_actual,
            max(actual) AS most_actual,
            sum(used * actual) AS actual_total,
            sum(used) AS all_mass
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_beside AS NOT MATERIALIZED (
        SELECT r.*, t.* EXCLUDE (segment_keys)
        FROM imb_used r JOIN imb_reduced t ON r.segment_keys IS NOT DISTINCT FROM t.segment_keys
    ),
    imb_step AS NOT MATERIALIZED (
        SELECT *, actual - least(greatest(actual_total / all_mass, least_actual), most_actual) AS deviation
        FROM imb_beside
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(deviation, CAST('inf' AS DOUBLE))) AS deviation_sum,
            sum(used) AS total_mass,
            sum(used * coalesce((predicted - actual) * (predicted - actual), CAST('inf' AS DOUBLE))) AS squared_error_sum,
            sum(used * coalesce(deviation * deviation, CAST('inf' AS DOUBLE))) AS squared_deviation_sum,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_step
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            1 - CASE WHEN abs(squared_error_sum) < CAST('inf' AS DOUBLE) THEN squared_error_sum / nullif(total_mass, 0) END / nullif(CASE WHEN CASE WHEN abs(squared_deviation_sum) < CAST('inf' AS DOUBLE) THEN squared_deviation_sum / nullif(total_mass, 0) END - CASE WHEN abs(deviation_sum) < CAST('inf' AS DOUBLE) THEN deviation_sum / nullif(total_mass, 0) END * CASE WHEN abs(deviation_sum) < CAST('inf' AS DOUBLE) THEN deviation_sum / nullif(total_mass, 0) END > CASE WHEN abs(squared_deviation_sum) < CAST('inf' AS DOUBLE) THEN squared_deviation_sum / nullif(total_mass, 0) END * 1e-12 THEN CASE WHEN abs(squared_deviation_sum) < CAST('inf' AS DOUBLE) THEN squared_deviation_sum / nullif(total_mass, 0) END - CASE WHEN abs(deviation_sum) < CAST('inf' AS DOUBLE) THEN deviation_sum / nullif(total_mass, 0) END * CASE WHEN abs(deviation_sum) < CAST('inf' AS DOUBLE) THEN deviation_sum / nullif(total_mass, 0) END ELSE 0.0 END, 0) AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.r2 IS
    'One minus the mean squared error over the variance of the actuals.';

CREATE OR REPLACE MACRO imb._bias(mass, actual, predicted) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(predicted - actual, CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(predicted - actual, CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END;
COMMENT ON MACRO imb._bias IS
    'Aggregate: bias of checked columns.';

CREATE OR REPLACE MACRO imb.bias(label, prediction, weight := NULL) AS
    imb._bias(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.bias IS
    'The mean of prediction minus actual. Above zero, the model predicts too much.';

CREATE OR REPLACE MACRO imb.bias(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(predicted - actual, CAST('inf' AS DOUBLE))) AS error_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(error_sum) < CAST('inf' AS DOUBLE) THEN error_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.bias IS
    'The mean of prediction minus actual. Above zero, the model predicts too much.';

CREATE OR REPLACE MACRO imb.median_absolute_error(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, true, NULL)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, true, 
        imb._error_size(CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE)), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_step AS NOT MATERIALIZED (
        SELECT *, (all_pos + all_neg) * 0.5 AS reach, (all_pos + all_neg) * 0.500000000001e0 AS reach_2
        FROM imb._tally('imb_rows', 'imb_segments', NULL)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN pos + neg > 0 THEN greatest((reach - (pos_above + neg_above - (pos + neg))) / (pos + neg), 0.0) END AS share,
            pos_above + neg_above >= reach * 0.999999999999e0 AS eligible,
            CASE WHEN pos + neg > 0 THEN greatest((reach_2 - (pos_above + neg_above - (pos + neg))) / (pos + neg), 0.0) END AS share_2,
            pos_above + neg_above >= reach_2 * 0.999999999999e0 AS eligible_2
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN pos_above ELSE pos_above - pos + share * pos END END) AS cut_pos,
            min(CASE WHEN eligible THEN CASE WHEN pos_above + neg_above <= reach * 1.000000000001e0 THEN neg_above ELSE neg_above - neg + share * neg END END) AS cut_neg,
            max(CASE WHEN eligible THEN CAST(value AS DOUBLE) END) AS cut_score,
            max(all_pos) AS pos_total,
            max(all_neg) AS neg_total,
            min(CASE WHEN eligible_2 THEN CASE WHEN pos_above + neg_above <= reach_2 * 1.000000000001e0 THEN pos_above ELSE pos_above - pos + share_2 * pos END END) AS cut_pos_2,
            min(CASE WHEN eligible_2 THEN CASE WHEN pos_above + neg_above <= reach_2 * 1.000000000001e0 THEN neg_above ELSE neg_above - neg + share_2 * neg END END) AS cut_neg_2,
            max(CASE WHEN eligible_2 THEN CAST(value AS DOUBLE) END) AS cut_score_2
        FROM imb_step_2
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT
            *,
            cut_pos AS flagged_pos,
            cut_neg AS flagged_neg,
            cut_pos_2 AS flagged_pos_2,
            cut_neg_2 AS flagged_neg_2
        FROM imb_reduced
    ),
    imb_derived_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN flagged_pos >= 0 THEN CASE WHEN pos_total - flagged_pos > pos_total * 1e-12 THEN pos_total - flagged_pos ELSE 0.0 END END AS false_neg,
            CASE WHEN flagged_neg >= 0 THEN CASE WHEN neg_total - flagged_neg > neg_total * 1e-12 THEN neg_total - flagged_neg ELSE 0.0 END END AS true_neg,
            CASE WHEN flagged_pos_2 >= 0 THEN CASE WHEN pos_total - flagged_pos_2 > pos_total * 1e-12 THEN pos_total - flagged_pos_2 ELSE 0.0 END END AS false_neg_2,
            CASE WHEN flagged_neg_2 >= 0 THEN CASE WHEN neg_total - flagged_neg_2 > neg_total * 1e-12 THEN neg_total - flagged_neg_2 ELSE 0.0 END END AS true_neg_2
        FROM imb_derived
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            CASE WHEN cut_score < CAST('inf' AS DOUBLE) THEN (cut_score + cut_score_2) / 2 END AS estimate
        FROM imb_derived_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.median_absolute_error IS
    'The median of the absolute errors.';

CREATE OR REPLACE MACRO imb._max_error(mass, actual, predicted) AS
    CASE WHEN CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END >= 0 THEN 
    max(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN abs(predicted - actual) END,
        actual, predicted, mass)) END;
COMMENT ON MACRO imb._max_error IS
    'Aggregate: max_error of checked columns.';

CREATE OR REPLACE MACRO imb.max_error(label, prediction, weight := NULL) AS
    imb._max_error(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.max_error IS
    'The largest absolute error. It has no interval, since no resample can exceed it.';

CREATE OR REPLACE MACRO imb.max_error(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE))) AS absolute_error_sum,
            sum(used) AS total_mass,
            max(abs(predicted - actual)) AS largest_error,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN CASE WHEN abs(absolute_error_sum) < CAST('inf' AS DOUBLE) THEN absolute_error_sum / nullif(total_mass, 0) END >= 0 THEN largest_error END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.max_error IS
    'The largest absolute error. It has no interval, since no resample can exceed it.';

CREATE OR REPLACE MACRO imb._mape(mass, actual, predicted) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs((predicted - actual) / nullif(actual, 0)), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs((predicted - actual) / nullif(actual, 0)), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END;
COMMENT ON MACRO imb._mape IS
    'Aggregate: mape of checked columns.';

CREATE OR REPLACE MACRO imb.mape(label, prediction, weight := NULL) AS
    imb._mape(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.mape IS
    'The mean of absolute error over absolute actual, as a fraction.';

CREATE OR REPLACE MACRO imb.mape(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(abs((predicted - actual) / nullif(actual, 0)), CAST('inf' AS DOUBLE))) AS relative_error_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(relative_error_sum) < CAST('inf' AS DOUBLE) THEN relative_error_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.mape IS
    'The mean of absolute error over absolute actual, as a fraction.';

CREATE OR REPLACE MACRO imb._smape(mass, actual, predicted) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(CASE WHEN abs(actual) + abs(predicted) > 0 THEN 2 * abs(predicted - actual) / (abs(actual) + abs(predicted)) ELSE 0.0 END, CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(CASE WHEN abs(actual) + abs(predicted) > 0 THEN 2 * abs(predicted - actual) / (abs(actual) + abs(predicted)) ELSE 0.0 END, CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END;
COMMENT ON MACRO imb._smape IS
    'Aggregate: smape of checked columns.';

CREATE OR REPLACE MACRO imb.smape(label, prediction, weight := NULL) AS
    imb._smape(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.smape IS
    'The mean of absolute error over the mean size of actual and prediction. Two zeros count as no error.';

CREATE OR REPLACE MACRO imb.smape(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(CASE WHEN abs(actual) + abs(predicted) > 0 THEN 2 * abs(predicted - actual) / (abs(actual) + abs(predicted)) ELSE 0.0 END, CAST('inf' AS DOUBLE))) AS symmetric_error_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(symmetric_error_sum) < CAST('inf' AS DOUBLE) THEN symmetric_error_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.smape IS
    'The mean of absolute error over the mean size of actual and prediction. Two zeros count as no error.';

CREATE OR REPLACE MACRO imb._wape(mass, actual, predicted) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END / nullif(CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(abs(actual), CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END, 0);
COMMENT ON MACRO imb._wape IS
    'Aggregate: wape of checked columns.';

CREATE OR REPLACE MACRO imb.wape(label, prediction, weight := NULL) AS
    imb._wape(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE));
COMMENT ON MACRO imb.wape IS
    'The sum of absolute errors over the sum of absolute actuals.';

CREATE OR REPLACE MACRO imb.wape(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(abs(predicted - actual), CAST('inf' AS DOUBLE))) AS absolute_error_sum,
            sum(used) AS total_mass,
            sum(used * coalesce(abs(actual), CAST('inf' AS DOUBLE))) AS absolute_actual_sum,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(absolute_error_sum) < CAST('inf' AS DOUBLE) THEN absolute_error_sum / nullif(total_mass, 0) END / nullif(CASE WHEN abs(absolute_actual_sum) < CAST('inf' AS DOUBLE) THEN absolute_actual_sum / nullif(total_mass, 0) END, 0) AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.wape IS
    'The sum of absolute errors over the sum of absolute actuals.';

CREATE OR REPLACE MACRO imb._pinball_loss(mass, actual, predicted, alpha) AS
    CASE WHEN abs(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(CASE WHEN predicted - actual > 0 THEN predicted - actual - (predicted - actual) * alpha ELSE (-(predicted - actual)) * alpha END, CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass))) < CAST('inf' AS DOUBLE) THEN 
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass * coalesce(CASE WHEN predicted - actual > 0 THEN predicted - actual - (predicted - actual) * alpha ELSE (-(predicted - actual)) * alpha END, CAST('inf' AS DOUBLE)) END,
        actual, predicted, mass)) / nullif(
    sum(invoke(lambda actual, predicted, mass:
        CASE WHEN actual IS NOT NULL AND predicted IS NOT NULL AND mass > 0 THEN mass END,
        actual, predicted, mass)), 0) END;
COMMENT ON MACRO imb._pinball_loss IS
    'Aggregate: pinball_loss of checked columns.';

CREATE OR REPLACE MACRO imb.pinball_loss(label, prediction, alpha := 0.5, weight := NULL) AS
    CASE
        WHEN NOT coalesce(alpha >= 0 AND alpha <= 1, false)
            THEN error('alpha must be between 0 and 1')
        ELSE imb._pinball_loss(imb._mass(weight), CAST(imb._score(label) AS DOUBLE), CAST(imb._score(prediction) AS DOUBLE), alpha)
    END;
COMMENT ON MACRO imb.pinball_loss IS
    'The mean loss of a forecast of the quantile `alpha`.';

CREATE OR REPLACE MACRO imb.pinball_loss(source, label, prediction, alpha := 0.5, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._errors(source, label, prediction, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(CASE WHEN predicted - actual > 0 THEN predicted - actual - (predicted - actual) * alpha ELSE (-(predicted - actual)) * alpha END, CAST('inf' AS DOUBLE))) AS pinball_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(pinball_sum) < CAST('inf' AS DOUBLE) THEN pinball_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(alpha >= 0 AND alpha <= 1, false)
            THEN error('alpha must be between 0 and 1')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.pinball_loss IS
    'The mean loss of a forecast of the quantile `alpha`.';

-- ====================================================================================================
-- Ranking.

CREATE OR REPLACE MACRO imb._among_ties(amounts, above, tied) AS
    invoke(lambda imb_amounts, imb_starts, imb_sizes: CASE
        WHEN list_max(imb_sizes) = 1 THEN imb_amounts
        ELSE invoke(lambda imb_through: list_transform(range(1, len(imb_starts) + 1), lambda imb_place:
                imb_through[CAST(imb_starts[imb_place] + imb_sizes[imb_place] AS BIGINT) + 1]
                - imb_through[CAST(imb_starts[imb_place] AS BIGINT) + 1]),
            list_prepend(0, imb._running(imb_amounts)))
    END, amounts, above, tied);
COMMENT ON MACRO imb._among_ties IS
    'For each item of a ranked list, the sum of the amounts of its tie.';

CREATE OR REPLACE MACRO imb._ranks_of(judgment, score) AS
    list_transform([list({imb_judgment: judgment, imb_score: score} ORDER BY score DESC NULLS LAST)], lambda imb_items:
    list_transform([list_filter(range(1, len(imb_items) + 2), lambda imb_place:
        imb_place IN (1, len(imb_items) + 1)
        OR imb_items[imb_place].imb_score IS DISTINCT FROM imb_items[imb_place - 1].imb_score)], lambda imb_starts:
    list_transform([{
        ties: flatten(list_transform(range(1, len(imb_starts)), lambda imb_tie: list_transform(
            range(imb_starts[imb_tie], imb_starts[imb_tie + 1]), lambda imb_place: imb_tie))),
        grades: list_transform(imb_items, lambda imb_item: greatest(imb_item.imb_judgment, 0)),
        results: len(list_filter(imb_items, lambda imb_item: imb_item.imb_score IS NOT NULL))
    }], lambda imb_of: {
        grade: imb_of.grades,
        is_judged: list_transform(imb_items, lambda imb_item: CAST(imb_item.imb_judgment IS NOT NULL AS DOUBLE)),
        rank: CAST(range(1, len(imb_items) + 1) AS DOUBLE[]),
        above: list_transform(imb_of.ties, lambda imb_tie: imb_starts[imb_tie] - 1e0),
        tied: list_transform(imb_of.ties, lambda imb_tie: imb_starts[imb_tie + 1] - imb_starts[imb_tie] + 0e0),
        ideal_rank: CAST(list_grade_up(list_grade_up(imb_of.grades, 'DESC')) AS DOUBLE[]),
        retrieved: list_transform(imb_of.ties, lambda imb_tie: imb_of.results + 0e0)
    })[1])[1])[1];
COMMENT ON MACRO imb._ranks_of IS
    'Aggregate: the items of one query by rank, as a struct of lists.';

CREATE OR REPLACE MACRO imb._ranks(source, label, score, query, least_kept) AS TABLE
    WITH imb_items AS NOT MATERIALIZED (
        SELECT query AS query_key, imb._score(score) AS value, CAST(imb._score(label) AS DOUBLE) AS judgment
        FROM query_table(source)
    ),
    imb_placed AS NOT MATERIALIZED (
        SELECT
            query_key,
            CASE WHEN judgment > 0 THEN judgment ELSE 0 END AS grade,
            CAST(judgment IS NOT NULL AS INTEGER) AS is_judged,
            CAST(row_number() OVER (PARTITION BY query_key ORDER BY value DESC NULLS LAST) AS DOUBLE) AS place,
            CAST(rank() OVER (PARTITION BY query_key ORDER BY value DESC NULLS LAST) - 1 AS DOUBLE) AS above,
            CAST(count(*) OVER (PARTITION BY query_key ORDER BY value DESC NULLS LAST RANGE CURRENT ROW) AS DOUBLE) AS tied,
            CAST(count(value) OVER (PARTITION BY query_key) AS DOUBLE) AS retrieved,
            max(judgment) OVER (PARTITION BY query_key ORDER BY value DESC NULLS LAST RANGE CURRENT ROW) AS best_tied
        FROM imb_items
    ),
    imb_ranks AS NOT MATERIALIZED (
        SELECT
            *,
            CAST(row_number() OVER (PARTITION BY query_key ORDER BY grade DESC) AS DOUBLE) AS ideal_place
        FROM imb_placed
        WHERE best_tied > least_kept OR place = 1
    )
    SELECT *
    FROM imb_ranks;
COMMENT ON MACRO TABLE imb._ranks IS
    'Items by rank, in the ties that hold a grade above least_kept.';

CREATE OR REPLACE MACRO imb._queries(source, label, query, weight, "by") AS TABLE
    WITH imb_read AS NOT MATERIALIZED (
        SELECT
            query AS query_key,
            "by" AS keys,
            imb._mass(weight) AS each_mass,
            CAST(imb._score(label) AS DOUBLE) AS judgment
        FROM query_table(source)
    )
    SELECT
        query_key,
        max(keys) AS segment_keys,
        max(each_mass) AS mass,
        count(judgment) > 0 AND count(each_mass) > 0 AS usable
    FROM imb_read
    GROUP BY query_key
    HAVING CASE
        WHEN query_key IS NULL THEN error('query must not be NULL')
        WHEN min(keys) IS DISTINCT FROM max(keys) OR min(each_mass) < max(each_mass)
            THEN error('by and weight must have one value for each query')
        ELSE true
    END;
COMMENT ON MACRO TABLE imb._queries IS
    'A row for each query.';

CREATE OR REPLACE MACRO imb.dcg(label, score, k := CAST('inf' AS DOUBLE), gain := 'exponential') AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN coalesce(gain, '') NOT IN ('exponential', 'linear')
            THEN error('gain must be one of ''exponential'', ''linear''')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_tied_gain:
                invoke(lambda imb_discounted_gain:
                    CASE WHEN imb_discounted_gain < CAST('inf' AS DOUBLE) THEN imb_discounted_gain END,
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], k) THEN imb_tied_gain[imb_at] / imb_rows.tied[imb_at] * 0.6931471805599453e0 / ln(imb_rows.rank[imb_at] + 1) ELSE 0.0 END))),
                imb._among_ties(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN (gain = 'linear') THEN imb_rows.grade[imb_at] ELSE power(2.0, imb_rows.grade[imb_at]) - 1 END), imb_rows.above, imb_rows.tied)),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.dcg IS
    'Of one query. The sum of gain over log2(rank + 1). The `gain` is 2^grade - 1, or if `linear` the grade.';

CREATE OR REPLACE MACRO imb.dcg(source, label, score, query, k := CAST('inf' AS DOUBLE),
        gain := 'exponential', weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CASE WHEN (gain = 'linear') THEN grade ELSE power(2.0, grade) - 1 END AS gained
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, sum(gained) OVER (PARTITION BY query_key ORDER BY above RANGE CURRENT ROW) AS tied_gain
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(CASE WHEN place <= least(retrieved, k) THEN tied_gain / tied * 0.6931471805599453e0 / ln(place + 1) ELSE 0.0 END) AS discounted_gain
        FROM imb_step_2
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT
            query_key,
            CASE WHEN discounted_gain < CAST('inf' AS DOUBLE) THEN discounted_gain END AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS dcg_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(dcg_sum) < CAST('inf' AS DOUBLE) THEN dcg_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN coalesce(gain, '') NOT IN ('exponential', 'linear')
            THEN error('gain must be one of ''exponential'', ''linear''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.dcg IS
    'The mean over queries. The sum of gain over log2(rank + 1). The `gain` is 2^grade - 1, or if `linear` the grade.';

CREATE OR REPLACE MACRO imb.ndcg(label, score, k := CAST('inf' AS DOUBLE), gain := 'exponential') AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN coalesce(gain, '') NOT IN ('exponential', 'linear')
            THEN error('gain must be one of ''exponential'', ''linear''')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_tied_gain:
                invoke(lambda imb_discounted_gain, imb_ideal_gain:
                    CASE WHEN imb_ideal_gain < CAST('inf' AS DOUBLE) THEN coalesce(CASE WHEN imb_discounted_gain < CAST('inf' AS DOUBLE) THEN imb_discounted_gain END / nullif(imb_ideal_gain, 0), 0.0) END,
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], k) THEN imb_tied_gain[imb_at] / imb_rows.tied[imb_at] * 0.6931471805599453e0 / ln(imb_rows.rank[imb_at] + 1) ELSE 0.0 END)),
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.ideal_rank[imb_at] <= k THEN CASE WHEN (gain = 'linear') THEN imb_rows.grade[imb_at] ELSE power(2.0, imb_rows.grade[imb_at]) - 1 END * 0.6931471805599453e0 / ln(imb_rows.ideal_rank[imb_at] + 1) ELSE 0.0 END))),
                imb._among_ties(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN (gain = 'linear') THEN imb_rows.grade[imb_at] ELSE power(2.0, imb_rows.grade[imb_at]) - 1 END), imb_rows.above, imb_rows.tied)),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.ndcg IS
    'Of one query. DCG over that of the ideal order of all judged items.';

CREATE OR REPLACE MACRO imb.ndcg(source, label, score, query, k := CAST('inf' AS DOUBLE),
        gain := 'exponential', weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CASE WHEN (gain = 'linear') THEN grade ELSE power(2.0, grade) - 1 END AS gained
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, sum(gained) OVER (PARTITION BY query_key ORDER BY above RANGE CURRENT ROW) AS tied_gain
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(CASE WHEN ideal_place <= k THEN gained * 0.6931471805599453e0 / ln(ideal_place + 1) ELSE 0.0 END) AS ideal_gain,
            sum(CASE WHEN place <= least(retrieved, k) THEN tied_gain / tied * 0.6931471805599453e0 / ln(place + 1) ELSE 0.0 END) AS discounted_gain
        FROM imb_step_2
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT
            query_key,
            CASE WHEN ideal_gain < CAST('inf' AS DOUBLE) THEN coalesce(CASE WHEN discounted_gain < CAST('inf' AS DOUBLE) THEN discounted_gain END / nullif(ideal_gain, 0), 0.0) END AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS ndcg_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(ndcg_sum) < CAST('inf' AS DOUBLE) THEN ndcg_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN coalesce(gain, '') NOT IN ('exponential', 'linear')
            THEN error('gain must be one of ''exponential'', ''linear''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.ndcg IS
    'The mean over queries. DCG over that of the ideal order of all judged items.';

CREATE OR REPLACE MACRO imb.map(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_tied_relevant:
                invoke(lambda imb_relevant_so_far:
                    invoke(lambda imb_all_relevant, imb_precisions:
                        coalesce(imb_precisions / nullif(imb_all_relevant, 0), 0.0),
                        list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE))),
                        list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], k) THEN imb_tied_relevant[imb_at] / imb_rows.tied[imb_at] * (imb_relevant_so_far[imb_at] - imb_tied_relevant[imb_at] / imb_rows.tied[imb_at] * (imb_rows.rank[imb_at] - imb_rows.above[imb_at] - 1 + 1) + (imb_rows.rank[imb_at] - imb_rows.above[imb_at] - 1) * (imb_tied_relevant[imb_at] / imb_rows.tied[imb_at] * imb_rows.tied[imb_at] - 1) / greatest(imb_rows.tied[imb_at] - 1, 1.0) + 1) / imb_rows.rank[imb_at] ELSE 0.0 END))),
                    imb._running(list_transform(imb_rows.grade, lambda imb_each, imb_at: imb_tied_relevant[imb_at] / imb_rows.tied[imb_at]))),
                imb._among_ties(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE)), imb_rows.above, imb_rows.tied)),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.map IS
    'Of one query. Average precision: the sum of the precisions at relevant ranks, over all relevant items.';

CREATE OR REPLACE MACRO imb.map(source, label, score, query, k := CAST('inf' AS DOUBLE), relevance := 0.0,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(relevant) OVER (PARTITION BY query_key ORDER BY above RANGE CURRENT ROW) AS tied_relevant
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT *, tied_relevant / tied AS chance
        FROM imb_step_2
    ),
    imb_step_4 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(chance) OVER (PARTITION BY query_key ORDER BY above, place ROWS UNBOUNDED PRECEDING) AS relevant_so_far
        FROM imb_step_3
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(CASE WHEN place <= least(retrieved, k) THEN chance * (relevant_so_far - chance * (place - above - 1 + 1) + (place - above - 1) * (chance * tied - 1) / greatest(tied - 1, 1.0) + 1) / place ELSE 0.0 END) AS precisions,
            sum(relevant) AS all_relevant
        FROM imb_step_4
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT query_key, coalesce(precisions / nullif(all_relevant, 0), 0.0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS map_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(map_sum) < CAST('inf' AS DOUBLE) THEN map_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.map IS
    'The mean over queries. Average precision: the sum of the precisions at relevant ranks, over all relevant items.';

CREATE OR REPLACE MACRO imb.mrr(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_tied_relevant:
                invoke(lambda imb_log_no_hit:
                    invoke(lambda imb_reciprocal_rank:
                        imb_reciprocal_rank,
                        list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], k) THEN CASE WHEN imb_log_no_hit[imb_at] - ln(greatest(1 - least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0), 1e-100)) > -200 THEN least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0) * exp(imb_log_no_hit[imb_at] - ln(greatest(1 - least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0), 1e-100))) ELSE 0.0 END / imb_rows.rank[imb_at] ELSE 0.0 END))),
                    imb._running(list_transform(imb_rows.grade, lambda imb_each, imb_at: ln(greatest(1 - least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0), 1e-100))))),
                imb._among_ties(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE)), imb_rows.above, imb_rows.tied)),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.mrr IS
    'Of one query. The reciprocal of the rank of the first relevant item.';

CREATE OR REPLACE MACRO imb.mrr(source, label, score, query, k := CAST('inf' AS DOUBLE), relevance := 0.0,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(relevant) OVER (PARTITION BY query_key ORDER BY above RANGE CURRENT ROW) AS tied_relevant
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
            sum(log_miss) OVER (PARTITION BY query_key ORDER BY above, place ROWS UNBOUNDED PRECEDING) AS log_no_hit
        FROM imb_step_4
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(CASE WHEN place <= least(retrieved, k) THEN CASE WHEN log_no_hit - log_miss > -200 THEN hazard * exp(log_no_hit - log_miss) ELSE 0.0 END / place ELSE 0.0 END) AS reciprocal_rank
        FROM imb_step_5
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT query_key, reciprocal_rank AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS mrr_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(mrr_sum) < CAST('inf' AS DOUBLE) THEN mrr_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.mrr IS
    'The mean over queries. The reciprocal of the rank of the first relevant item.';

CREATE OR REPLACE MACRO imb.hit_rate(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_tied_relevant:
                invoke(lambda imb_log_no_hit:
                    invoke(lambda imb_any_hit:
                        least(imb_any_hit, 1.0),
                        list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], k) THEN CASE WHEN imb_log_no_hit[imb_at] - ln(greatest(1 - least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0), 1e-100)) > -200 THEN least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0) * exp(imb_log_no_hit[imb_at] - ln(greatest(1 - least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0), 1e-100))) ELSE 0.0 END ELSE 0.0 END))),
                    imb._running(list_transform(imb_rows.grade, lambda imb_each, imb_at: ln(greatest(1 - least(imb_tied_relevant[imb_at] / (imb_rows.above[imb_at] + imb_rows.tied[imb_at] - imb_rows.rank[imb_at] + 1), 1.0), 1e-100))))),
                imb._among_ties(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE)), imb_rows.above, imb_rows.tied)),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.hit_rate IS
    'Of one query. Whether any result is relevant.';

CREATE OR REPLACE MACRO imb.hit_rate(source, label, score, query, k := CAST('inf' AS DOUBLE),
        relevance := 0.0, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(relevant) OVER (PARTITION BY query_key ORDER BY above RANGE CURRENT ROW) AS tied_relevant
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
            sum(log_miss) OVER (PARTITION BY query_key ORDER BY above, place ROWS UNBOUNDED PRECEDING) AS log_no_hit
        FROM imb_step_4
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(CASE WHEN place <= least(retrieved, k) THEN CASE WHEN log_no_hit - log_miss > -200 THEN hazard * exp(log_no_hit - log_miss) ELSE 0.0 END ELSE 0.0 END) AS any_hit
        FROM imb_step_5
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT query_key, least(any_hit, 1.0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS hit_rate_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(hit_rate_sum) < CAST('inf' AS DOUBLE) THEN hit_rate_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.hit_rate IS
    'The mean over queries. Whether any result is relevant.';

CREATE OR REPLACE MACRO imb.ranking_precision(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_results, imb_in_top:
                coalesce(imb_in_top / nullif(CASE WHEN k < CAST('inf' AS DOUBLE) THEN k ELSE imb_results END, 0), 0.0),
                list_max(list_transform(imb_rows.grade, lambda imb_each, imb_at: imb_rows.retrieved[imb_at])),
                list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE) * least(greatest((least(imb_rows.retrieved[imb_at], k) - imb_rows.above[imb_at]) / imb_rows.tied[imb_at], 0.0), 1.0)))),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.ranking_precision IS
    'Of one query. Relevant results over `k`, or without `k` over the number of results.';

CREATE OR REPLACE MACRO imb.ranking_precision(source, label, score, query, k := CAST('inf' AS DOUBLE),
        relevance := 0.0, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(relevant * least(greatest((least(retrieved, k) - above) / tied, 0.0), 1.0)) AS in_top,
            max(retrieved) AS results
        FROM imb_step
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT
            query_key,
            coalesce(in_top / nullif(CASE WHEN k < CAST('inf' AS DOUBLE) THEN k ELSE results END, 0), 0.0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS precision_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(precision_sum) < CAST('inf' AS DOUBLE) THEN precision_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.ranking_precision IS
    'The mean over queries. Relevant results over `k`, or without `k` over the number of results.';

CREATE OR REPLACE MACRO imb.ranking_recall(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_all_relevant, imb_in_top:
                coalesce(imb_in_top / nullif(imb_all_relevant, 0), 0.0),
                list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE))),
                list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE) * least(greatest((least(imb_rows.retrieved[imb_at], k) - imb_rows.above[imb_at]) / imb_rows.tied[imb_at], 0.0), 1.0)))),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.ranking_recall IS
    'Of one query. Relevant results over all relevant items.';

CREATE OR REPLACE MACRO imb.ranking_recall(source, label, score, query, k := CAST('inf' AS DOUBLE),
        relevance := 0.0, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(relevant * least(greatest((least(retrieved, k) - above) / tied, 0.0), 1.0)) AS in_top,
            sum(relevant) AS all_relevant
        FROM imb_step
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT query_key, coalesce(in_top / nullif(all_relevant, 0), 0.0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS recall_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(recall_sum) < CAST('inf' AS DOUBLE) THEN recall_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.ranking_recall IS
    'The mean over queries. Relevant results over all relevant items.';

CREATE OR REPLACE MACRO imb.r_precision(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_relevant_items:
                invoke(lambda imb_all_relevant, imb_in_top:
                    coalesce(imb_in_top / nullif(imb_all_relevant, 0), 0.0),
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE))),
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE) * least(greatest((least(imb_rows.retrieved[imb_at], least(imb_relevant_items, k)) - imb_rows.above[imb_at]) / imb_rows.tied[imb_at], 0.0), 1.0)))),
                list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE)))),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.r_precision IS
    'Of one query. Precision at the rank that equals the number of relevant items.';

CREATE OR REPLACE MACRO imb.r_precision(source, label, score, query, k := CAST('inf' AS DOUBLE),
        relevance := 0.0, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, sum(relevant) OVER (PARTITION BY query_key) AS relevant_items
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(relevant * least(greatest((least(retrieved, least(relevant_items, k)) - above) / tied, 0.0), 1.0)) AS in_top,
            sum(relevant) AS all_relevant
        FROM imb_step_2
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT query_key, coalesce(in_top / nullif(all_relevant, 0), 0.0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS r_precision_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(r_precision_sum) < CAST('inf' AS DOUBLE) THEN r_precision_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.r_precision IS
    'The mean over queries. Precision at the rank that equals the number of relevant items.';

CREATE OR REPLACE MACRO imb.judged(label, score, k := CAST('inf' AS DOUBLE)) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_results, imb_in_top:
                coalesce(imb_in_top / nullif(least(imb_results, k), 0), 0.0),
                list_max(list_transform(imb_rows.grade, lambda imb_each, imb_at: imb_rows.retrieved[imb_at])),
                list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: imb_rows.is_judged[imb_at] * least(greatest((least(imb_rows.retrieved[imb_at], k) - imb_rows.above[imb_at]) / imb_rows.tied[imb_at], 0.0), 1.0)))),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.judged IS
    'Of one query. The share of results that have a grade.';

CREATE OR REPLACE MACRO imb.judged(source, label, score, query, k := CAST('inf' AS DOUBLE), weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(is_judged * least(greatest((least(retrieved, k) - above) / tied, 0.0), 1.0)) AS in_top,
            max(retrieved) AS results
        FROM imb._ranks(source, label, score, query, CAST('-inf' AS DOUBLE))
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT query_key, coalesce(in_top / nullif(least(results, k), 0), 0.0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(query_value, CAST('inf' AS DOUBLE))) AS judged_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(judged_sum) < CAST('inf' AS DOUBLE) THEN judged_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.judged IS
    'The mean over queries. The share of results that have a grade.';

CREATE OR REPLACE MACRO imb.ranking_roc_auc(label, score, k := CAST('inf' AS DOUBLE), relevance := 0.0) AS
    CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        WHEN count(CAST(imb._score(label) AS DOUBLE)) = 0 THEN NULL
        ELSE invoke(lambda imb_rows:
            invoke(lambda imb_tied_relevant:
                invoke(lambda imb_results, imb_in_top, imb_outranked:
                    (imb_outranked - imb_in_top * (imb_in_top - 1) / 2) / nullif(imb_in_top * (imb_results - imb_in_top), 0),
                    list_max(list_transform(imb_rows.grade, lambda imb_each, imb_at: imb_rows.retrieved[imb_at])),
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE) * least(greatest((least(imb_rows.retrieved[imb_at], CAST('inf' AS DOUBLE)) - imb_rows.above[imb_at]) / imb_rows.tied[imb_at], 0.0), 1.0))),
                    list_sum(list_transform(imb_rows.grade, lambda imb_each, imb_at: CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], CAST('inf' AS DOUBLE)) THEN CASE WHEN imb_rows.rank[imb_at] <= least(imb_rows.retrieved[imb_at], CAST('inf' AS DOUBLE)) THEN imb_tied_relevant[imb_at] / imb_rows.tied[imb_at] ELSE 0.0 END * (imb_rows.retrieved[imb_at] - CASE WHEN imb_rows.rank[imb_at] <= k THEN imb_rows.rank[imb_at] ELSE (imb_rows.retrieved[imb_at] + k + 1) / 2 END) ELSE 0.0 END))),
                imb._among_ties(list_transform(imb_rows.grade, lambda imb_each, imb_at: CAST(imb_rows.grade[imb_at] > 0 AND imb_rows.grade[imb_at] >= relevance AS DOUBLE)), imb_rows.above, imb_rows.tied)),
            imb._ranks_of(CAST(imb._score(label) AS DOUBLE), imb._score(score)))
    END;
COMMENT ON MACRO imb.ranking_roc_auc IS
    'Of one query. The chance that a relevant result outranks another result. Those below `k` tie. Queries that lack either kind are left out.';

CREATE OR REPLACE MACRO imb.ranking_roc_auc(source, label, score, query, k := CAST('inf' AS DOUBLE),
        relevance := 0.0, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(grade > 0 AND grade >= relevance AS DOUBLE) AS relevant
        FROM imb._ranks(source, label, score, query, 0)
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(relevant) OVER (PARTITION BY query_key ORDER BY above RANGE CURRENT ROW) AS tied_relevant
        FROM imb_step
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            query_key,
            sum(CASE WHEN place <= least(retrieved, CAST('inf' AS DOUBLE)) THEN CASE WHEN place <= least(retrieved, CAST('inf' AS DOUBLE)) THEN tied_relevant / tied ELSE 0.0 END * (retrieved - CASE WHEN place <= k THEN place ELSE (retrieved + k + 1) / 2 END) ELSE 0.0 END) AS outranked,
            sum(relevant * least(greatest((least(retrieved, CAST('inf' AS DOUBLE)) - above) / tied, 0.0), 1.0)) AS in_top,
            max(retrieved) AS results
        FROM imb_step_2
        GROUP BY query_key
    ),
    imb_valued AS NOT MATERIALIZED (
        SELECT
            query_key,
            (outranked - in_top * (in_top - 1) / 2) / nullif(in_top * (results - in_top), 0) AS query_value
        FROM imb_reduced
    ),
    imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._queries(source, label, query, weight, "by") JOIN imb_valued USING (query_key)
    ),
    imb_reduced_2 AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * query_value) AS roc_auc_sum,
            sum(used * (query_value * 0 + 1)) AS roc_auc_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows,
            sum(used) AS total_mass
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            roc_auc_sum / nullif(roc_auc_mass, 0) AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced_2
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        WHEN NOT coalesce(relevance >= 0 AND relevance < CAST('inf' AS DOUBLE), false)
            THEN error('relevance must be finite and not negative')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.ranking_roc_auc IS
    'The mean over queries. The chance that a relevant result outranks another result. Those below `k` tie. Queries that lack either kind are left out.';

-- ====================================================================================================
-- Multiclass and multilabel.

CREATE OR REPLACE MACRO imb._class_key(name) AS
    invoke(lambda imb_text: CASE
        WHEN imb_text IN ('', 'nan') THEN NULL
        WHEN imb_text IN ('-0', '-0.0') THEN '0'
        WHEN ends_with(imb_text, '.0') THEN regexp_replace(imb_text, '^(-?\d+)\.0$', '\1')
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

CREATE OR REPLACE MACRO imb.multiclass_precision(source, label, prediction, average := NULL, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN coalesce(hit / nullif(hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END, 0), 0.0) END AS class_value
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE all_hit / nullif(all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_precision IS
    'The share of flagged rows that are positive. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_recall(source, label, prediction, average := NULL, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN coalesce(hit / nullif(hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END, 0), 0.0) END AS class_value
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE all_hit / nullif(all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_recall IS
    'The share of positives that are flagged. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_specificity(source, label, prediction, average := NULL, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END / nullif(CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END + CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END, 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE CASE WHEN cells - (all_actual + all_flagged - all_hit) > cells * 1e-12 THEN cells - (all_actual + all_flagged - all_hit) ELSE 0.0 END / nullif(CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END + CASE WHEN cells - (all_actual + all_flagged - all_hit) > cells * 1e-12 THEN cells - (all_actual + all_flagged - all_hit) ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_specificity IS
    'The share of negatives that are not flagged. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_f1(source, label, prediction, average := NULL, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN (hit + hit * 1 * 1) / nullif((hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) * 1 * 1 + (hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END), 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE (all_hit + all_hit * 1 * 1) / nullif((all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END) * 1 * 1 + (all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END), 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_f1 IS
    'The harmonic mean of precision and recall. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_fbeta(source, label, prediction, beta := NULL, average := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN (hit + hit * beta * beta) / nullif((hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) * beta * beta + (hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END), 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE (all_hit + all_hit * beta * beta) / nullif((all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END) * beta * beta + (all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END), 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(beta >= 0 AND beta < CAST('inf' AS DOUBLE), false)
            THEN error('beta must be finite and not negative')
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_fbeta IS
    'Like F1, with recall counting `beta` times as much as precision. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_jaccard(source, label, prediction, average := NULL, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN hit / nullif(hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END, 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE all_hit / nullif(all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_jaccard IS
    'Of the rows that are positive or flagged, the share that are both. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_roc_auc(source, label, score, max_fpr := 1.0, raw := false,
        average := NULL, weight := NULL, "by" := {}) AS TABLE
    WITH imb_pairs AS MATERIALIZED (FROM imb._class_pairs(source, label, score, weight, "by", false, average)),
    imb_sums AS NOT MATERIALIZED (
        SELECT *
        FROM imb._class_supports('imb_pairs', average)
    ),
    imb_curves AS NOT MATERIALIZED (
        SELECT imb_sums.*, estimate AS curve
        FROM imb_sums JOIN imb.roc_auc('imb_pairs', is_member, class_score, max_fpr := max_fpr, raw := raw, weight := pair_mass, by := {pair: pair}) USING (pair)
    ),
    imb_step AS NOT MATERIALIZED (
        SELECT *, CASE WHEN actual > 0 THEN curve END AS class_value
        FROM imb_curves
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(curve) AS only_curve
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE only_curve END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(max_fpr > 0 AND max_fpr <= 1, false)
            THEN error('max_fpr must be above 0 and at most 1')
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_roc_auc IS
    'The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up to that false positive rate, standardised so that chance is 0.5, unless `raw`. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_average_precision(source, label, score, average := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_pairs AS MATERIALIZED (FROM imb._class_pairs(source, label, score, weight, "by", false, average)),
    imb_sums AS NOT MATERIALIZED (
        SELECT *
        FROM imb._class_supports('imb_pairs', average)
    ),
    imb_curves AS NOT MATERIALIZED (
        SELECT imb_sums.*, estimate AS curve
        FROM imb_sums JOIN imb.average_precision('imb_pairs', is_member, class_score, weight := pair_mass, by := {pair: pair}) USING (pair)
    ),
    imb_step AS NOT MATERIALIZED (
        SELECT *, CASE WHEN actual > 0 THEN curve END AS class_value
        FROM imb_curves
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(curve) AS only_curve
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE only_curve END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_average_precision IS
    'The mean, over positives, of the precision at their score. Chance gives the prevalence. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multiclass_accuracy(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, 'micro')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            all_hit / nullif(all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END, 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_accuracy IS
    'The share of rows whose class is predicted.';

CREATE OR REPLACE MACRO imb.multiclass_balanced_accuracy(source, label, prediction, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(hit / nullif(hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END, 0)) AS all_recall,
            sum(CAST(actual > 0 AS DOUBLE)) AS all_present
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, 'micro')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            all_recall / nullif(all_present, 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_balanced_accuracy IS
    'The mean recall of the classes that occur.';

CREATE OR REPLACE MACRO imb.multiclass_g_mean(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(ln(CASE WHEN hit > 0 THEN hit / nullif(hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END, 0) END)) AS all_log_recall,
            sum(CAST(actual > 0 AS DOUBLE)) AS all_present,
            sum(CAST(hit > 0 AS DOUBLE)) AS all_caught
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, 'micro')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN all_present > 0 THEN CASE WHEN all_caught < all_present THEN 0.0 ELSE exp(all_log_recall / all_present) END END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_g_mean IS
    'The geometric mean of the recalls of the classes that occur.';

CREATE OR REPLACE MACRO imb.multiclass_mcc(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum((hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END) * (CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END + CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END)) AS all_flag_spread,
            sum((hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) * (CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END + CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END)) AS all_label_spread,
            sum(hit * CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END - CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END * CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) AS all_covariance
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, 'micro')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            all_covariance / nullif(sqrt(all_flag_spread * all_label_spread), 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_mcc IS
    'Matthews'' correlation between predictions and labels.';

CREATE OR REPLACE MACRO imb.multiclass_kappa(source, label, prediction, weight := NULL, "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(hit * CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END - CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END * CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) AS all_covariance,
            sum((hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) * (CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END + CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END)) AS all_chance_misses
        FROM imb._class_counts(source, label, prediction, NULL, weight, "by", false, 'micro')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            all_covariance / nullif(all_chance_misses, 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multiclass_kappa IS
    'Cohen''s kappa: agreement between predictions and labels beyond chance.';

CREATE OR REPLACE MACRO imb.top_k_accuracy(source, label, score, k := NULL, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._class_scores(source, label, score, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(least(greatest((k - list_sum(list_transform(scores, lambda imb_p: CAST(imb_p > true_score AS DOUBLE)))) / list_sum(list_transform(scores, lambda imb_p: CAST((imb_p = true_score) AS DOUBLE))), 0.0), 1.0), CAST('inf' AS DOUBLE))) AS top_k_accuracy_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(top_k_accuracy_sum) < CAST('inf' AS DOUBLE) THEN top_k_accuracy_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(k >= 1 AND k <= floor(k), false)
            THEN error('k must be a whole number of at least 1')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.top_k_accuracy IS
    'The share of rows whose class is among the `k` with the highest scores.';

CREATE OR REPLACE MACRO imb.multiclass_log_loss(source, label, score, eps := 1e-15, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._class_scores(source, label, score, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(CASE WHEN list_sum(list_transform(scores, lambda imb_p: CAST(imb_p < 0 OR imb_p > 1 AS DOUBLE))) < 1 AND abs(list_sum(list_transform(scores, lambda imb_p: imb_p)) - 1) <= 0.05 THEN -ln(least(greatest(true_score, eps), 1 - CAST(eps AS DOUBLE))) END, CAST('inf' AS DOUBLE))) AS log_loss_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(log_loss_sum) < CAST('inf' AS DOUBLE) THEN log_loss_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(eps > 0 AND eps < 0.5, false)
            THEN error('eps must be above 0 and below 0.5')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.multiclass_log_loss IS
    'The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 - `eps`].';

CREATE OR REPLACE MACRO imb.multiclass_brier(source, label, score, weight := NULL, "by" := {}) AS TABLE
    WITH imb_used AS NOT MATERIALIZED (
        SELECT *, CASE WHEN usable AND mass > 0 THEN mass END AS used
        FROM imb._class_scores(source, label, score, weight, "by")
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            sum(used * coalesce(CASE WHEN list_sum(list_transform(scores, lambda imb_p: CAST(imb_p < 0 OR imb_p > 1 AS DOUBLE))) < 1 AND abs(list_sum(list_transform(scores, lambda imb_p: imb_p)) - 1) <= 0.05 THEN greatest(list_sum(list_transform(scores, lambda imb_p: imb_p * imb_p)) - 2 * true_score + 1, 0.0) END, CAST('inf' AS DOUBLE))) AS brier_sum,
            sum(used) AS total_mass,
            sum(CAST(usable AS INTEGER)) AS used_rows,
            sum(CAST(NOT usable AS INTEGER)) AS unused_rows
        FROM imb_used
        GROUP BY segment_keys
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            CASE WHEN abs(brier_sum) < CAST('inf' AS DOUBLE) THEN brier_sum / nullif(total_mass, 0) END AS estimate,
            CAST(used_rows AS BIGINT) AS n,
            CAST(unused_rows AS BIGINT) AS dropped,
            total_mass AS total_weight
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.multiclass_brier IS
    'The mean, over rows, of the sum of squared distances between probabilities and outcomes.';

CREATE OR REPLACE MACRO imb.multilabel_precision(source, label, prediction, average := NULL,
        threshold := NULL, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN coalesce(hit / nullif(hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END, 0), 0.0) END AS class_value
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE all_hit / nullif(all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted', 'samples')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted'', ''samples''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_precision IS
    'The share of flagged rows that are positive. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_recall(source, label, prediction, average := NULL, threshold := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN coalesce(hit / nullif(hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END, 0), 0.0) END AS class_value
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE all_hit / nullif(all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted', 'samples')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted'', ''samples''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_recall IS
    'The share of positives that are flagged. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_specificity(source, label, prediction, average := NULL,
        threshold := NULL, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END / nullif(CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END + CASE WHEN total - (actual + flagged - hit) > total * 1e-12 THEN total - (actual + flagged - hit) ELSE 0.0 END, 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE CASE WHEN cells - (all_actual + all_flagged - all_hit) > cells * 1e-12 THEN cells - (all_actual + all_flagged - all_hit) ELSE 0.0 END / nullif(CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END + CASE WHEN cells - (all_actual + all_flagged - all_hit) > cells * 1e-12 THEN cells - (all_actual + all_flagged - all_hit) ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted', 'samples')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted'', ''samples''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_specificity IS
    'The share of negatives that are not flagged. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_f1(source, label, prediction, average := NULL, threshold := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN (hit + hit * 1 * 1) / nullif((hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) * 1 * 1 + (hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END), 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE (all_hit + all_hit * 1 * 1) / nullif((all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END) * 1 * 1 + (all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END), 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted', 'samples')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted'', ''samples''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_f1 IS
    'The harmonic mean of precision and recall. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_fbeta(source, label, prediction, beta := NULL, average := NULL,
        threshold := NULL, weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN (hit + hit * beta * beta) / nullif((hit + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END) * beta * beta + (hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END), 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE (all_hit + all_hit * beta * beta) / nullif((all_hit + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END) * beta * beta + (all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END), 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(beta >= 0 AND beta < CAST('inf' AS DOUBLE), false)
            THEN error('beta must be finite and not negative')
        WHEN average NOT IN ('macro', 'micro', 'weighted', 'samples')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted'', ''samples''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_fbeta IS
    'Like F1, with recall counting `beta` times as much as precision. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_jaccard(source, label, prediction, average := NULL, threshold := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN actual + flagged > 0 THEN hit / nullif(hit + CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END, 0) END AS class_value
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, average)
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(total * classes) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE all_hit / nullif(all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted', 'samples')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted'', ''samples''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_jaccard IS
    'Of the rows that are positive or flagged, the share that are both. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_roc_auc(source, label, score, max_fpr := 1.0, raw := false,
        average := NULL, weight := NULL, "by" := {}) AS TABLE
    WITH imb_pairs AS MATERIALIZED (FROM imb._class_pairs(source, label, score, weight, "by", true, average)),
    imb_sums AS NOT MATERIALIZED (
        SELECT *
        FROM imb._class_supports('imb_pairs', average)
    ),
    imb_curves AS NOT MATERIALIZED (
        SELECT imb_sums.*, estimate AS curve
        FROM imb_sums JOIN imb.roc_auc('imb_pairs', is_member, class_score, max_fpr := max_fpr, raw := raw, weight := pair_mass, by := {pair: pair}) USING (pair)
    ),
    imb_step AS NOT MATERIALIZED (
        SELECT *, CASE WHEN actual > 0 THEN curve END AS class_value
        FROM imb_curves
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(curve) AS only_curve
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE only_curve END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(max_fpr > 0 AND max_fpr <= 1, false)
            THEN error('max_fpr must be above 0 and at most 1')
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_roc_auc IS
    'The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up to that false positive rate, standardised so that chance is 0.5, unless `raw`. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.multilabel_average_precision(source, label, score, average := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_pairs AS MATERIALIZED (FROM imb._class_pairs(source, label, score, weight, "by", true, average)),
    imb_sums AS NOT MATERIALIZED (
        SELECT *
        FROM imb._class_supports('imb_pairs', average)
    ),
    imb_curves AS NOT MATERIALIZED (
        SELECT imb_sums.*, estimate AS curve
        FROM imb_sums JOIN imb.average_precision('imb_pairs', is_member, class_score, weight := pair_mass, by := {pair: pair}) USING (pair)
    ),
    imb_step AS NOT MATERIALIZED (
        SELECT *, CASE WHEN actual > 0 THEN curve END AS class_value
        FROM imb_curves
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END * class_value) AS value_sum,
            sum(CASE WHEN (class_value IS NOT NULL) THEN share END) AS class_sum,
            max(curve) AS only_curve
        FROM imb_step
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN average IN ('macro', 'weighted', 'samples') THEN value_sum / nullif(class_sum, 0) ELSE only_curve END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, class, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN average NOT IN ('macro', 'micro', 'weighted')
            THEN error('average must be one of ''macro'', ''micro'', ''weighted''')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.multilabel_average_precision IS
    'The mean, over positives, of the precision at their score. Chance gives the prevalence. Without an average, a row for each class.';

CREATE OR REPLACE MACRO imb.hamming_loss(source, label, prediction, labels := 0.0, threshold := NULL,
        weight := NULL, "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            max(total * CASE WHEN labels > 0 THEN labels ELSE classes END) AS cells,
            sum(actual) AS all_actual,
            sum(flagged) AS all_flagged,
            sum(hit) AS all_hit
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, 'micro')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            (CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END) / nullif(all_hit + CASE WHEN all_flagged - all_hit > all_flagged * 1e-12 THEN all_flagged - all_hit ELSE 0.0 END + CASE WHEN all_actual - all_hit > all_actual * 1e-12 THEN all_actual - all_hit ELSE 0.0 END + CASE WHEN cells - (all_actual + all_flagged - all_hit) > cells * 1e-12 THEN cells - (all_actual + all_flagged - all_hit) ELSE 0.0 END, 0) AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    WHERE CASE
        WHEN NOT coalesce(labels >= 0 AND labels <= floor(labels) AND labels < CAST('inf' AS DOUBLE), false)
            THEN error('labels must be a whole number')
        ELSE true
    END
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.hamming_loss IS
    'The share of pairs of a row and a label that are decided wrongly. `labels` is how many labels there are; by default, as many as occur.';

CREATE OR REPLACE MACRO imb.subset_accuracy(source, label, prediction, threshold := NULL, weight := NULL,
        "by" := {}) AS TABLE
    WITH imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            sum(share * coalesce(CAST(CASE WHEN flagged - hit > flagged * 1e-12 THEN flagged - hit ELSE 0.0 END + CASE WHEN actual - hit > actual * 1e-12 THEN actual - hit ELSE 0.0 END < 0.5 AS DOUBLE), CAST('inf' AS DOUBLE))) AS sample_sum,
            sum(share) AS total_mass
        FROM imb._class_counts(source, label, prediction, threshold, weight, "by", true, 'samples')
        GROUP BY segment_keys, class, n, dropped, total_weight
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment_keys,
            class,
            n,
            dropped,
            total_weight,
            CASE WHEN abs(sample_sum) < CAST('inf' AS DOUBLE) THEN sample_sum / nullif(total_mass, 0) END AS estimate
        FROM imb_reduced
    )
    SELECT segment_keys.*, estimate, n, dropped
    FROM (SELECT 1) LEFT JOIN imb_found ON true
    QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0
        OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')
    ORDER BY segment_keys, TRY_CAST(class AS DOUBLE), lower(class);
COMMENT ON MACRO TABLE imb.subset_accuracy IS
    'The share of rows whose labels are all decided rightly.';

-- ====================================================================================================
-- Analytic intervals.

CREATE OR REPLACE MACRO imb._nodes() AS
    [[1.368069075259e-03, 3.50930500474e-03], [7.194244227366e-03, 8.13719736545e-03],
     [1.761887220625e-02, 1.26960326546e-02], [3.254696203113e-02, 1.71369314565e-02],
     [5.183942211697e-02, 2.14179490111e-02], [7.531619313372e-02, 2.54990296312e-02],
     [1.027581020160e-01, 2.93420467393e-02], [1.339089406299e-01, 3.29111113882e-02],
     [1.684778665349e-01, 3.61728970544e-02], [2.061421213796e-01, 3.90969478935e-02],
     [2.465500455339e-01, 4.16559621135e-02], [2.893243619347e-01, 4.38260465022e-02],
     [3.340656988589e-01, 4.55869393479e-02], [3.803563188739e-01, 4.69221995404e-02],
     [4.277640192086e-01, 4.78193600396e-02], [4.758461671561e-01, 4.82700442574e-02],
     [5.241538328439e-01, 4.82700442574e-02], [5.722359807914e-01, 4.78193600396e-02],
     [6.196436811261e-01, 4.69221995404e-02], [6.659343011411e-01, 4.55869393479e-02],
     [7.106756380653e-01, 4.38260465022e-02], [7.534499544661e-01, 4.16559621135e-02],
     [7.938578786204e-01, 3.90969478935e-02], [8.315221334651e-01, 3.61728970544e-02],
     [8.660910593701e-01, 3.29111113882e-02], [8.972418979840e-01, 2.93420467393e-02],
     [9.246838068663e-01, 2.54990296312e-02], [9.481605778830e-01, 2.14179490111e-02],
     [9.674530379689e-01, 1.71369314565e-02], [9.823811277938e-01, 1.26960326546e-02],
     [9.928057557726e-01, 8.13719736545e-03], [9.986319309247e-01, 3.50930500474e-03]];
COMMENT ON MACRO imb._nodes IS
    'Gauss-Legendre nodes and weights on [0, 1]. DuckDB has no distribution functions, so densities are integrated.';

CREATE OR REPLACE MACRO imb._normal_tails(z) AS
    least(1, 9 * sqrt(2 / pi()) * list_sum(list_transform(imb._nodes(),
        lambda imb_node: imb_node[2] * exp(-pow(abs(z) + 9 * imb_node[1], 2) / 2)))) + 0 * z;
COMMENT ON MACRO imb._normal_tails IS
    'The chance that a standard normal value lies further from 0 than z.';

CREATE OR REPLACE MACRO imb._normal_critical(confidence) AS
    list_reduce(CAST(range(30) AS DOUBLE[]), lambda imb_z, imb_pass:
        imb_z + (imb._normal_tails(imb_z) - (1 - CAST(confidence AS DOUBLE))) / (sqrt(2 / pi()) * exp(-imb_z * imb_z / 2)),
        0e0);
COMMENT ON MACRO imb._normal_critical IS
    'The two-sided normal quantile, by Newton''s method.';

CREATE OR REPLACE MACRO imb._t_critical(confidence, freedom) AS
    CASE
        WHEN freedom >= 300 THEN list_transform([imb._normal_critical(confidence)], lambda imb_z: imb_z
            + (pow(imb_z, 3) + imb_z) / 4 / freedom
            + (5 * pow(imb_z, 5) + 16 * pow(imb_z, 3) + 3 * imb_z) / 96 / pow(freedom, 2)
            + (3 * pow(imb_z, 7) + 19 * pow(imb_z, 5) + 17 * pow(imb_z, 3) - 15 * imb_z) / 384 / pow(freedom, 3))[1]
        ELSE sqrt(freedom) * tan(list_reduce(CAST(range(20) AS DOUBLE[]), lambda imb_angle, imb_pass: imb_angle + (
            confidence * sqrt(pi()) / 2 * exp(lgamma(freedom / 2) - lgamma((freedom + 1) / 2))
            - imb_angle * list_sum(list_transform(imb._nodes(),
                lambda imb_node: imb_node[2] * pow(cos(imb_angle * imb_node[1]), freedom - 1)))
            ) / pow(cos(imb_angle), freedom - 1), 0e0))
    END;
COMMENT ON MACRO imb._t_critical IS
    'The two-sided quantile of Student''s t: Fisher''s expansion, or Newton''s method on the angle atan(t / sqrt(freedom)).';

CREATE OR REPLACE MACRO imb.wilson_interval(successes, trials, confidence := 0.95) AS
    CASE
        WHEN successes IS NULL THEN NULL
        WHEN successes < 0 OR successes > trials THEN error('successes must be from 0 to trials')
        WHEN NOT coalesce(confidence > 0 AND confidence < 1, false)
            THEN error('confidence must be above 0 and below 1')
        ELSE invoke(lambda imb_z: {
            lower: CASE WHEN CAST(trials AS DOUBLE) > 0 THEN least(greatest((CAST(successes AS DOUBLE) / nullif(CAST(trials AS DOUBLE), 0) * CAST(trials AS DOUBLE) + imb_z * imb_z / 2 - imb_z * sqrt(greatest(CAST(successes AS DOUBLE) / nullif(CAST(trials AS DOUBLE), 0) * (1 - CAST(successes AS DOUBLE) / nullif(CAST(trials AS DOUBLE), 0)), 0.0) * CAST(trials AS DOUBLE) + imb_z * imb_z / 4)) / (CAST(trials AS DOUBLE) + imb_z * imb_z), 0), 1) END,
            upper: CASE WHEN CAST(trials AS DOUBLE) > 0 THEN least(greatest((CAST(successes AS DOUBLE) / nullif(CAST(trials AS DOUBLE), 0) * CAST(trials AS DOUBLE) + imb_z * imb_z / 2 + imb_z * sqrt(greatest(CAST(successes AS DOUBLE) / nullif(CAST(trials AS DOUBLE), 0) * (1 - CAST(successes AS DOUBLE) / nullif(CAST(trials AS DOUBLE), 0)), 0.0) * CAST(trials AS DOUBLE) + imb_z * imb_z / 4)) / (CAST(trials AS DOUBLE) + imb_z * imb_z), 0), 1) END
        }, imb._normal_critical(confidence))
    END;
COMMENT ON MACRO imb.wilson_interval IS
    'Wilson''s interval for a proportion, as a struct of lower and upper.';

CREATE OR REPLACE MACRO imb.delong_interval(source, label, score, confidence := 0.95, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            sum(pos) OVER (PARTITION BY segment ORDER BY value DESC RANGE CURRENT ROW) AS pos_tied,
            sum(neg) OVER (PARTITION BY segment ORDER BY value DESC RANGE CURRENT ROW) AS neg_tied,
            sum(pos) OVER (PARTITION BY segment ORDER BY value DESC) AS pos_above,
            sum(neg) OVER (PARTITION BY segment ORDER BY value DESC) AS neg_above,
            sum(pos) OVER (PARTITION BY segment) AS pos_in_all,
            sum(neg) OVER (PARTITION BY segment) AS neg_in_all,
            pos AS counted,
            neg AS counted_2
        FROM imb_rows
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN is_positive THEN (neg_in_all - neg_above + neg_tied / 2) / nullif(neg_in_all, 0) ELSE (pos_above - pos_tied / 2) / nullif(pos_in_all, 0) END AS row_value,
            sum(counted) OVER (PARTITION BY segment) AS mass_sum,
            sum(counted_2) OVER (PARTITION BY segment) AS mass_sum_2
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(counted * row_value) OVER (PARTITION BY segment) AS value_sum,
            sum(counted_2 * row_value) OVER (PARTITION BY segment) AS value_sum_2
        FROM imb_step_2
    ),
    imb_step_4 AS NOT MATERIALIZED (
        SELECT
            *,
            counted * (row_value - value_sum / nullif(mass_sum, 0)) AS deviation,
            counted_2 * (row_value - value_sum_2 / nullif(mass_sum_2, 0)) AS deviation_2
        FROM imb_step_3
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(counted) AS counted_mass,
            sum(counted * counted) AS squared_mass,
            sum(deviation * deviation) AS squared_deviations,
            max(value_sum / nullif(mass_sum, 0)) AS mean_value,
            sum(counted_2) AS counted_mass_2,
            sum(counted_2 * counted_2) AS squared_mass_2,
            sum(deviation_2 * deviation_2) AS squared_deviations_2,
            max(value_sum_2 / nullif(mass_sum_2, 0)) AS mean_value_2
        FROM imb_step_4
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT
            *,
            counted_mass * counted_mass / nullif(squared_mass, 0) AS effective_rows,
            counted_mass_2 * counted_mass_2 / nullif(squared_mass_2, 0) AS effective_rows_2
        FROM imb_reduced
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            CASE WHEN effective_rows_2 > 0 THEN mean_value END AS found,
            sqrt((CASE WHEN effective_rows > 1.000000000001e0 THEN squared_deviations * effective_rows / nullif(counted_mass * counted_mass * (effective_rows - 1), 0) END + CASE WHEN effective_rows_2 > 1.000000000001e0 THEN squared_deviations_2 * effective_rows_2 / nullif(counted_mass_2 * counted_mass_2 * (effective_rows_2 - 1), 0) END) * 1.0) AS found_error,
            effective_rows + effective_rows_2 AS found_size
        FROM imb_derived
    )
    SELECT
        segment_keys.*,
        found AS estimate,
        CASE WHEN found_error >= 0 THEN least(greatest(found - imb._normal_critical(confidence) * found_error, 0), 1) END AS lower,
        CASE WHEN found_error >= 0 THEN least(greatest(found + imb._normal_critical(confidence) * found_error, 0), 1) END AS upper,
        found_error AS std_error,
        n,
        positives,
        dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    WHERE CASE
        WHEN NOT coalesce(confidence > 0 AND confidence < 1, false)
            THEN error('confidence must be above 0 and below 1')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.delong_interval IS
    'ROC-AUC with DeLong''s interval.';

CREATE OR REPLACE MACRO imb.delong_test(source, label, baseline, model, confidence := 0.95, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, 
        CASE WHEN imb._score(baseline) IS NOT NULL THEN imb._score(model) END, 
        CASE WHEN imb._score(model) IS NOT NULL THEN imb._score(baseline) END, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_step AS NOT MATERIALIZED (
        SELECT
            *,
            sum(pos) OVER (PARTITION BY segment ORDER BY other_value DESC RANGE CURRENT ROW) AS pos_tied,
            sum(neg) OVER (PARTITION BY segment ORDER BY other_value DESC RANGE CURRENT ROW) AS neg_tied,
            sum(pos) OVER (PARTITION BY segment ORDER BY other_value DESC) AS pos_above,
            sum(neg) OVER (PARTITION BY segment ORDER BY other_value DESC) AS neg_above,
            sum(pos) OVER (PARTITION BY segment) AS pos_in_all,
            sum(neg) OVER (PARTITION BY segment) AS neg_in_all,
            sum(pos) OVER (PARTITION BY segment ORDER BY value DESC RANGE CURRENT ROW) AS pos_tied_2,
            sum(neg) OVER (PARTITION BY segment ORDER BY value DESC RANGE CURRENT ROW) AS neg_tied_2,
            sum(pos) OVER (PARTITION BY segment ORDER BY value DESC) AS pos_above_2,
            sum(neg) OVER (PARTITION BY segment ORDER BY value DESC) AS neg_above_2,
            pos AS counted,
            neg AS counted_2
        FROM imb_rows
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN is_positive THEN (neg_in_all - neg_above_2 + neg_tied_2 / 2) / nullif(neg_in_all, 0) ELSE (pos_above_2 - pos_tied_2 / 2) / nullif(pos_in_all, 0) END - CASE WHEN is_positive THEN (neg_in_all - neg_above + neg_tied / 2) / nullif(neg_in_all, 0) ELSE (pos_above - pos_tied / 2) / nullif(pos_in_all, 0) END AS row_value,
            sum(counted) OVER (PARTITION BY segment) AS mass_sum,
            sum(counted_2) OVER (PARTITION BY segment) AS mass_sum_2
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(counted * row_value) OVER (PARTITION BY segment) AS value_sum,
            sum(counted_2 * row_value) OVER (PARTITION BY segment) AS value_sum_2
        FROM imb_step_2
    ),
    imb_step_4 AS NOT MATERIALIZED (
        SELECT
            *,
            counted * (row_value - value_sum / nullif(mass_sum, 0)) AS deviation,
            counted_2 * (row_value - value_sum_2 / nullif(mass_sum_2, 0)) AS deviation_2
        FROM imb_step_3
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(counted) AS counted_mass,
            sum(counted * counted) AS squared_mass,
            sum(deviation * deviation) AS squared_deviations,
            max(value_sum / nullif(mass_sum, 0)) AS mean_value,
            sum(counted_2) AS counted_mass_2,
            sum(counted_2 * counted_2) AS squared_mass_2,
            sum(deviation_2 * deviation_2) AS squared_deviations_2,
            max(value_sum_2 / nullif(mass_sum_2, 0)) AS mean_value_2
        FROM imb_step_4
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT
            *,
            counted_mass * counted_mass / nullif(squared_mass, 0) AS effective_rows,
            counted_mass_2 * counted_mass_2 / nullif(squared_mass_2, 0) AS effective_rows_2
        FROM imb_reduced
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            CASE WHEN effective_rows_2 > 0 THEN mean_value END AS found,
            sqrt((CASE WHEN effective_rows > 1.000000000001e0 THEN squared_deviations * effective_rows / nullif(counted_mass * counted_mass * (effective_rows - 1), 0) END + CASE WHEN effective_rows_2 > 1.000000000001e0 THEN squared_deviations_2 * effective_rows_2 / nullif(counted_mass_2 * counted_mass_2 * (effective_rows_2 - 1), 0) END) * 1.0) AS found_error,
            effective_rows + effective_rows_2 AS found_size
        FROM imb_derived
    )
    SELECT
        segment_keys.*,
        found AS difference,
        CASE WHEN found_error >= 0 THEN least(greatest(found - imb._normal_critical(confidence) * found_error, -1), 1) END AS lower,
        CASE WHEN found_error >= 0 THEN least(greatest(found + imb._normal_critical(confidence) * found_error, -1), 1) END AS upper,
        CASE WHEN found_error > 0 THEN imb._normal_tails(found / found_error) WHEN found = 0 THEN 1 END AS p_value,
        found_error AS std_error,
        n,
        positives,
        dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    WHERE CASE
        WHEN NOT coalesce(confidence > 0 AND confidence < 1, false)
            THEN error('confidence must be above 0 and below 1')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.delong_test IS
    'DeLong''s paired test of model''s ROC-AUC minus baseline''s, on the rows that both scored.';

CREATE OR REPLACE MACRO imb.wilson_interval(source, hit, confidence := 0.95, weight := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, hit, NULL)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, hit, 0, NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(is_positive AS DOUBLE) AS row_value
        FROM imb_rows
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, CASE WHEN (row_value IS NOT NULL) THEN pos + neg ELSE 0.0 END AS counted
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(counted * row_value) OVER (PARTITION BY segment) AS value_sum,
            sum(counted) OVER (PARTITION BY segment) AS mass_sum
        FROM imb_step_2
    ),
    imb_step_4 AS NOT MATERIALIZED (
        SELECT *, counted * (row_value - value_sum / nullif(mass_sum, 0)) AS deviation
        FROM imb_step_3
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(counted) AS counted_mass,
            sum(counted * counted) AS squared_mass,
            sum(deviation * deviation) AS squared_deviations,
            max(value_sum / nullif(mass_sum, 0)) AS mean_value
        FROM imb_step_4
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT *, counted_mass * counted_mass / nullif(squared_mass, 0) AS effective_rows
        FROM imb_reduced
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            mean_value AS found,
            sqrt(CASE WHEN effective_rows > 1.000000000001e0 THEN squared_deviations * effective_rows / nullif(counted_mass * counted_mass * (effective_rows - 1), 0) END) AS found_error,
            effective_rows AS found_size
        FROM imb_derived
    )
    SELECT
        segment_keys.*,
        found AS estimate,
        CASE WHEN found_size > 0 THEN least(greatest((found * found_size + imb._normal_critical(confidence) * imb._normal_critical(confidence) / 2 - imb._normal_critical(confidence) * sqrt(greatest(found * (1 - found), 0.0) * found_size + imb._normal_critical(confidence) * imb._normal_critical(confidence) / 4)) / (found_size + imb._normal_critical(confidence) * imb._normal_critical(confidence)), 0), 1) END AS lower,
        CASE WHEN found_size > 0 THEN least(greatest((found * found_size + imb._normal_critical(confidence) * imb._normal_critical(confidence) / 2 + imb._normal_critical(confidence) * sqrt(greatest(found * (1 - found), 0.0) * found_size + imb._normal_critical(confidence) * imb._normal_critical(confidence) / 4)) / (found_size + imb._normal_critical(confidence) * imb._normal_critical(confidence)), 0), 1) END AS upper,
        found_error AS std_error,
        n,
        positives,
        dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    WHERE CASE
        WHEN NOT coalesce(confidence > 0 AND confidence < 1, false)
            THEN error('confidence must be above 0 and below 1')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.wilson_interval IS
    'The share of rows where hit is true, with Wilson''s interval. Rows where it is NULL are left out.';

CREATE OR REPLACE MACRO imb.t_interval(source, amount, confidence := 0.95, weight := NULL, "by" := {}) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, false, NULL)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, false, imb._score(amount), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_step AS NOT MATERIALIZED (
        SELECT *, CAST(value AS DOUBLE) AS row_value
        FROM imb_rows
    ),
    imb_step_2 AS NOT MATERIALIZED (
        SELECT *, CASE WHEN (row_value IS NOT NULL) THEN pos + neg ELSE 0.0 END AS counted
        FROM imb_step
    ),
    imb_step_3 AS NOT MATERIALIZED (
        SELECT
            *,
            sum(counted * row_value) OVER (PARTITION BY segment) AS value_sum,
            sum(counted) OVER (PARTITION BY segment) AS mass_sum
        FROM imb_step_2
    ),
    imb_step_4 AS NOT MATERIALIZED (
        SELECT *, counted * (row_value - value_sum / nullif(mass_sum, 0)) AS deviation
        FROM imb_step_3
    ),
    imb_reduced AS NOT MATERIALIZED (
        SELECT
            segment,
            sum(counted) AS counted_mass,
            sum(counted * counted) AS squared_mass,
            sum(deviation * deviation) AS squared_deviations,
            max(value_sum / nullif(mass_sum, 0)) AS mean_value
        FROM imb_step_4
        GROUP BY segment
    ),
    imb_derived AS NOT MATERIALIZED (
        SELECT *, counted_mass * counted_mass / nullif(squared_mass, 0) AS effective_rows
        FROM imb_reduced
    ),
    imb_found AS NOT MATERIALIZED (
        SELECT
            segment,
            mean_value AS found,
            sqrt(CASE WHEN effective_rows > 1.000000000001e0 THEN squared_deviations * effective_rows / nullif(counted_mass * counted_mass * (effective_rows - 1), 0) END) AS found_error,
            effective_rows AS found_size
        FROM imb_derived
    )
    SELECT
        segment_keys.*,
        found AS estimate,
        found - imb._t_critical(confidence, greatest(found_size - 1, 1)) * found_error AS lower,
        found + imb._t_critical(confidence, greatest(found_size - 1, 1)) * found_error AS upper,
        found_error AS std_error,
        n,
        positives,
        dropped
    FROM imb_segments LEFT JOIN imb_found USING (segment)
    WHERE CASE
        WHEN NOT coalesce(confidence > 0 AND confidence < 1, false)
            THEN error('confidence must be above 0 and below 1')
        ELSE true
    END
    ORDER BY segment_keys;
COMMENT ON MACRO TABLE imb.t_interval IS
    'The mean of a value for each row, such as a loss or a cost, with Student''s t interval.';

-- ====================================================================================================
-- Curves, and bins of scores.

CREATE OR REPLACE MACRO imb._points(source, label, score, weight, positive, "by", points, from_nothing) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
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
    imb_points AS NOT MATERIALIZED (
        SELECT
            segment,
            CAST(value AS DOUBLE) AS cut_score,
            true AS is_scored,
            pos_above AS true_pos,
            neg_above AS false_pos,
            CASE WHEN all_pos - pos_above > all_pos * 1e-12 THEN all_pos - pos_above ELSE 0.0 END AS false_neg,
            CASE WHEN all_neg - neg_above > all_neg * 1e-12 THEN all_neg - neg_above ELSE 0.0 END AS true_neg
        FROM imb_tally
        WHERE points IS NULL OR floor((coalesce(pos_above / nullif(all_pos, 0), 0.0) + coalesce(neg_above / nullif(all_neg, 0), 0.0) + ln(1 + 1000000.0e0 * (pos_above + neg_above) / (all_pos + all_neg)) / 13.815511557963774e0) / 3 * ((points - CAST(from_nothing AS INTEGER)) - 1) * 0.999999999e0) > floor((coalesce((pos_above - pos) / nullif(all_pos, 0), 0.0) + coalesce((neg_above - neg) / nullif(all_neg, 0), 0.0) + ln(1 + 1000000.0e0 * (pos_above - pos + (neg_above - neg)) / (all_pos + all_neg)) / 13.815511557963774e0) / 3 * ((points - CAST(from_nothing AS INTEGER)) - 1) * 0.999999999e0) OR pos_above + neg_above <= (pos + neg) * 1.000000000001e0 OR pos_above + neg_above >= (all_pos + all_neg) * 0.999999999999e0
        UNION ALL
        SELECT
            DISTINCT segment,
            CAST('inf' AS DOUBLE),
            false,
            all_pos * 0 AS true_pos,
            all_neg * 0 AS false_pos,
            all_pos AS false_neg,
            all_neg AS true_neg
        FROM imb_tally
        WHERE from_nothing
    )
    SELECT *
    FROM imb_segments JOIN imb_points USING (segment);
COMMENT ON MACRO TABLE imb._points IS
    'The confusion counts along a curve.';

CREATE OR REPLACE MACRO imb.roc_curve(source, label, score, points := NULL, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        cut_score AS threshold,
        false_pos / nullif(false_pos + true_neg, 0) AS "fpr",
        true_pos / nullif(true_pos + false_neg, 0) AS "recall"
    FROM imb._points(source, label, score, weight, positive, "by", points, true)
    WHERE CASE
        WHEN points < 3 THEN error('points must be at least 3')
        ELSE true
    END
    ORDER BY segment_keys, cut_score DESC, is_scored;
COMMENT ON MACRO TABLE imb.roc_curve IS
    'At each distinct score, from the highest down: fpr, recall. points thins the rows.';

CREATE OR REPLACE MACRO imb.pr_curve(source, label, score, points := NULL, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        cut_score AS threshold,
        true_pos / nullif(true_pos + false_neg, 0) AS "recall",
        true_pos / nullif(true_pos + false_pos, 0) AS "precision"
    FROM imb._points(source, label, score, weight, positive, "by", points, false)
    WHERE CASE
        WHEN points < 3 THEN error('points must be at least 3')
        ELSE true
    END
    ORDER BY segment_keys, cut_score DESC, is_scored;
COMMENT ON MACRO TABLE imb.pr_curve IS
    'At each distinct score, from the highest down: recall, precision. points thins the rows.';

CREATE OR REPLACE MACRO imb.gains_curve(source, label, score, points := NULL, weight := NULL,
        positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        cut_score AS threshold,
        (true_pos + false_pos) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS "flag_rate",
        true_pos / nullif(true_pos + false_neg, 0) AS "recall",
        true_pos * (true_pos + false_pos + false_neg + true_neg) / nullif((true_pos + false_pos) * (true_pos + false_neg), 0) AS "lift"
    FROM imb._points(source, label, score, weight, positive, "by", points, true)
    WHERE CASE
        WHEN points < 3 THEN error('points must be at least 3')
        ELSE true
    END
    ORDER BY segment_keys, cut_score DESC, is_scored;
COMMENT ON MACRO TABLE imb.gains_curve IS
    'At each distinct score, from the highest down: flag_rate, recall, lift. points thins the rows.';

CREATE OR REPLACE MACRO imb.cost_curve(source, label, score, fp := NULL, fn := NULL, tp := 0.0,
        points := NULL, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        cut_score AS threshold,
        (true_pos + false_pos) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS "flag_rate",
        (false_pos * fp + false_neg * fn + true_pos * tp) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS "cost"
    FROM imb._points(source, label, score, weight, positive, "by", points, true)
    WHERE CASE
        WHEN points < 3 THEN error('points must be at least 3')
        WHEN NOT coalesce(fp >= 0 AND fp < CAST('inf' AS DOUBLE), false)
            THEN error('fp must be finite and not negative')
        WHEN NOT coalesce(fn >= 0 AND fn < CAST('inf' AS DOUBLE), false)
            THEN error('fn must be finite and not negative')
        WHEN NOT coalesce(tp >= 0 AND tp < CAST('inf' AS DOUBLE), false)
            THEN error('tp must be finite and not negative')
        ELSE true
    END
    ORDER BY segment_keys, cut_score DESC, is_scored;
COMMENT ON MACRO TABLE imb.cost_curve IS
    'At each distinct score, from the highest down: flag_rate, cost. points thins the rows.';

CREATE OR REPLACE MACRO imb.thresholds(source, label, score, points := NULL, weight := NULL, positive := NULL,
        "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        cut_score AS threshold,
        true_pos AS "tp",
        false_pos AS "fp",
        false_neg AS "fn",
        true_neg AS "tn",
        true_pos / nullif(true_pos + false_pos, 0) AS "precision",
        true_pos / nullif(true_pos + false_neg, 0) AS "recall",
        false_pos / nullif(false_pos + true_neg, 0) AS "fpr",
        (true_pos + false_pos) / nullif(true_pos + false_pos + false_neg + true_neg, 0) AS "flag_rate",
        (true_pos + true_pos * 1 * 1) / nullif((true_pos + false_neg) * 1 * 1 + (true_pos + false_pos), 0) AS "f1"
    FROM imb._points(source, label, score, weight, positive, "by", points, false)
    WHERE CASE
        WHEN points < 3 THEN error('points must be at least 3')
        ELSE true
    END
    ORDER BY segment_keys, cut_score DESC, is_scored;
COMMENT ON MACRO TABLE imb.thresholds IS
    'At each distinct score, from the highest down: tp, fp, fn, tn, precision, recall, fpr, flag_rate, f1. points thins the rows.';

CREATE OR REPLACE MACRO imb._bins(source, label, score, weight, positive, "by", bins, strategy, edges,
        confidence) AS TABLE
    WITH imb_labels AS MATERIALIZED (FROM imb._labels(source, label, positive)),
    imb_marked AS NOT MATERIALIZED (FROM imb._marked(source, label, imb._score(score), NULL, weight, "by", 'imb_labels')),
    imb_segments AS MATERIALIZED (FROM imb._segments('imb_marked')),
    imb_rows AS NOT MATERIALIZED (FROM imb._rows('imb_marked', 'imb_segments')),
    imb_placed AS NOT MATERIALIZED (
        SELECT
            *,
            CASE WHEN edges IS NULL AND strategy = 'quantile' THEN least(floor((sum(mass) OVER (PARTITION BY segment ORDER BY value) - sum(mass) OVER (PARTITION BY segment ORDER BY value RANGE CURRENT ROW)) * bins / sum(mass) OVER (PARTITION BY segment) * (1 + 1e-12)), bins - 1)
                ELSE len(list_filter(coalesce(edges, list_transform(range(1, CAST(bins AS INTEGER)), lambda imb_at: imb_at / bins)), lambda imb_edge: imb._at_least(value, imb_edge))) END AS bin_number
        FROM imb_rows
    ),
    imb_binned AS NOT MATERIALIZED (
        SELECT
            segment,
            bin_number,
            CAST(min(value) AS DOUBLE) AS min_score,
            CAST(max(value) AS DOUBLE) AS max_score,
            count(*) AS row_count,
            count(*) FILTER (is_positive) AS positive_rows,
            sum(mass) AS bin_mass,
            sum(pos) AS bin_pos,
            sum(mass * mass) AS squares,
            sum(mass * value) AS expected
        FROM imb_placed
        GROUP BY segment, bin_number
    )
    SELECT
        segment_keys,
        imb_binned.*,
        sum(bin_mass) OVER (PARTITION BY segment ORDER BY bin_number DESC) AS mass_above,
        sum(bin_pos) OVER (PARTITION BY segment ORDER BY bin_number DESC) AS pos_above,
        sum(bin_mass) OVER (PARTITION BY segment) AS mass_total,
        sum(bin_pos) OVER (PARTITION BY segment) AS pos_total
    FROM imb_segments JOIN imb_binned USING (segment)
    WHERE CASE
        WHEN NOT coalesce(bins >= 1 AND bins <= floor(bins) AND bins <= 1000, false)
            THEN error('bins must be a whole number from 1 to 1,000')
        WHEN coalesce(strategy, '') NOT IN ('quantile', 'uniform')
            THEN error('strategy must be one of ''quantile'', ''uniform''')
        WHEN NOT coalesce(confidence > 0 AND confidence < 1, false)
            THEN error('confidence must be above 0 and below 1')
        ELSE true
    END;
COMMENT ON MACRO TABLE imb._bins IS
    'The sums in each bin of scores.';

CREATE OR REPLACE MACRO imb.bands(source, label, score, bins := 10, strategy := 'quantile', edges := NULL,
        confidence := 0.95, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        row_number() OVER (PARTITION BY segment ORDER BY bin_number DESC) AS band,
        min_score,
        max_score,
        row_count AS n,
        positive_rows AS positives,
        bin_mass AS total_weight,
        bin_pos / bin_mass AS rate,
        least(greatest((bin_pos / bin_mass * (bin_mass * bin_mass / squares) + imb_z * imb_z / 2 - imb_z * sqrt(greatest(bin_pos / bin_mass * (1 - bin_pos / bin_mass), 0.0) * (bin_mass * bin_mass / squares) + imb_z * imb_z / 4)) / (bin_mass * bin_mass / squares + imb_z * imb_z), 0.0), 1.0) AS lower,
        least(greatest((bin_pos / bin_mass * (bin_mass * bin_mass / squares) + imb_z * imb_z / 2 + imb_z * sqrt(greatest(bin_pos / bin_mass * (1 - bin_pos / bin_mass), 0.0) * (bin_mass * bin_mass / squares) + imb_z * imb_z / 4)) / (bin_mass * bin_mass / squares + imb_z * imb_z), 0.0), 1.0) AS upper,
        pos_above / nullif(pos_total, 0) AS capture,
        bin_pos / bin_mass / nullif(pos_total / nullif(mass_total, 0), 0) AS lift,
        pos_above / mass_above / nullif(pos_total / nullif(mass_total, 0), 0) AS cumulative_lift
    FROM imb._bins(source, label, score, weight, positive, "by", bins, strategy, edges, confidence),
        (SELECT imb._normal_critical(confidence) AS imb_z)
    ORDER BY segment_keys, bin_number DESC;
COMMENT ON MACRO TABLE imb.bands IS
    'Bins of scores from the highest down, with the rate of positives and its Wilson interval.';

CREATE OR REPLACE MACRO imb.reliability(source, label, score, bins := 10, strategy := 'quantile',
        edges := NULL, confidence := 0.95, weight := NULL, positive := NULL, "by" := {}) AS TABLE
    SELECT
        segment_keys.*,
        row_number() OVER (PARTITION BY segment ORDER BY bin_number ASC) AS bin,
        min_score,
        max_score,
        row_count AS n,
        positive_rows AS positives,
        bin_mass AS total_weight,
        expected / bin_mass AS predicted,
        bin_pos / bin_mass AS observed,
        least(greatest((bin_pos / bin_mass * (bin_mass * bin_mass / squares) + imb_z * imb_z / 2 - imb_z * sqrt(greatest(bin_pos / bin_mass * (1 - bin_pos / bin_mass), 0.0) * (bin_mass * bin_mass / squares) + imb_z * imb_z / 4)) / (bin_mass * bin_mass / squares + imb_z * imb_z), 0.0), 1.0) AS lower,
        least(greatest((bin_pos / bin_mass * (bin_mass * bin_mass / squares) + imb_z * imb_z / 2 + imb_z * sqrt(greatest(bin_pos / bin_mass * (1 - bin_pos / bin_mass), 0.0) * (bin_mass * bin_mass / squares) + imb_z * imb_z / 4)) / (bin_mass * bin_mass / squares + imb_z * imb_z), 0.0), 1.0) AS upper
    FROM imb._bins(source, label, score, weight, positive, "by", bins, strategy, edges, confidence),
        (SELECT imb._normal_critical(confidence) AS imb_z)
    WHERE min_score >= 0 AND max_score <= 1 OR error('reliability needs probabilities')
    ORDER BY segment_keys, bin_number ASC;
COMMENT ON MACRO TABLE imb.reliability IS
    'Bins of probabilities, with their mean and the observed rate with its Wilson interval.';
