CREATE OR REPLACE MACRO imb._running(masses) AS
    CASE
        WHEN list_min(masses) = 1 AND list_max(masses) = 1 THEN CAST(range(1, len(masses) + 1) AS DOUBLE[])
        -- Each pass adds the list to itself, moved along by twice as much as in the pass before.
        ELSE list_reduce(
            list_transform(range(CAST(ceil(log2(len(masses) + 1)) AS INTEGER)), lambda imb_pass: [pow(2, imb_pass)]),
            lambda imb_sums, imb_shift: list_transform(
                list_zip(imb_sums, list_resize([0e0], CAST(imb_shift[1] AS BIGINT), 0) || imb_sums, true),
                lambda imb_pair: imb_pair[1] + imb_pair[2]),
            masses)
    END;
COMMENT ON MACRO imb._running IS
    'The running sums of a list. A subquery over unnest would be simpler, but ignores the memory limit.';

CREATE OR REPLACE MACRO imb._masses_at_positives(signed_masses) AS
    list_transform([signed_masses], lambda imb_signed: list_where(
        imb._running(list_transform(imb_signed, lambda imb_mass: abs(imb_mass))),
        list_transform(imb_signed, lambda imb_mass: imb_mass > 0)))[1];
COMMENT ON MACRO imb._masses_at_positives IS
    'From ordered masses, negated for negatives: the mass of all rows down to each positive.';

CREATE OR REPLACE MACRO imb._cells(positive_rows, with_ties, without_ties, all_neg) AS
    list_transform([{
        scores: list_transform(positive_rows, lambda imb_row: imb_row.imb_score),
        hits: imb._running(list_transform(positive_rows, lambda imb_row: imb_row.imb_mass)),
        through: imb._masses_at_positives(with_ties),
        until: imb._masses_at_positives(without_ties),
        negatives: all_neg
    }], lambda imb_lists: list_transform([list_filter(
        list_zip(imb_lists.scores, imb_lists.scores[2:], imb_lists.hits, imb_lists.through, imb_lists.until,
                 list_resize([imb_lists.hits[-1]], len(imb_lists.hits), imb_lists.hits[-1]),
                 list_resize([imb_lists.negatives], len(imb_lists.hits), imb_lists.negatives)),
        lambda imb_at: imb_at[1] IS DISTINCT FROM imb_at[2]
    )], lambda imb_ends: list_transform(list_zip(imb_ends, list_prepend(NULL, imb_ends), true), lambda imb_pair: {
        value: imb_pair[1][1],
        pos: imb_pair[1][3] - coalesce(imb_pair[2][3], 0),
        neg: imb_pair[1][4] - imb_pair[1][5],
        pos_above: imb_pair[1][3],
        neg_above: imb_pair[1][4] - imb_pair[1][3],
        all_pos: imb_pair[1][6],
        all_neg: imb_pair[1][7]
    }))[1])[1];
COMMENT ON MACRO imb._cells IS
    'The cells of the tally that hold positives, as a list. Tied negatives come first in with_ties, last in without_ties.';

CREATE OR REPLACE MACRO imb._cells_of(is_positive, score, mass) AS
    imb._cells(
        list({imb_score: score, imb_mass: mass} ORDER BY score DESC) FILTER (is_positive AND score IS NOT NULL AND mass > 0),
        list(CASE WHEN is_positive THEN mass ELSE -mass END ORDER BY score DESC, is_positive)
            FILTER (is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0),
        list(CASE WHEN is_positive THEN mass ELSE -mass END ORDER BY score DESC, is_positive DESC)
            FILTER (is_positive IS NOT NULL AND score IS NOT NULL AND mass > 0),
        coalesce(sum(mass) FILTER (NOT is_positive AND score IS NOT NULL), 0));
COMMENT ON MACRO imb._cells_of IS
    'Aggregate: the cells of the tally that hold positives, as a list.';
