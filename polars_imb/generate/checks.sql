CREATE OR REPLACE MACRO imb._is_number(x) AS
    (can_cast_implicitly(x, 0e0) OR typeof(x) = 'BOOLEAN');
COMMENT ON MACRO imb._is_number IS
    'Whether the type is numeric. This is known before any row is read, so the other branch costs nothing.';

CREATE OR REPLACE MACRO imb._trimmed(words) AS
    regexp_replace(words, '^[ \t\r\n\xA0]+|[ \t\r\n\xA0]+$$', '', 'g');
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
        ELSE list_contains(CASE WHEN positive IS NULL THEN $positive_words ELSE [imb._word(positive)] END, imb._word(label))
    END;
COMMENT ON MACRO imb._is_positive IS
    'Whether a label is the positive one. NULL where it is missing.';

CREATE OR REPLACE MACRO imb._words(label) AS
    list_distinct(list_transform(coalesce(list(DISTINCT label), []), lambda imb_label: imb._word(imb_label)));
COMMENT ON MACRO imb._words IS
    'Aggregate: the distinct labels, as words.';

CREATE OR REPLACE MACRO imb._two_classes(words, positive, subject) AS
    invoke(lambda imb_words: CASE
        WHEN positive IS NULL AND NOT ($is_plain) THEN error(concat(
            subject, ' must be $plain_names, or have positive := named. Found ', list_sort(imb_words)[:5]::VARCHAR))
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
