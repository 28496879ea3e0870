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
