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
