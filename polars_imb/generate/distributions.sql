CREATE OR REPLACE MACRO imb._nodes() AS
    $nodes;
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
