from tieout_engine.sql.descriptions import in_words


def test_filters_joins_and_groups_are_put_in_words():
    sql = """WITH open AS (SELECT * FROM a WHERE closed IS NULL AND kind NOT IN ('x', 'y'))
             SELECT kind, sum(v) FROM open LEFT JOIN b ON b.id = open.id GROUP BY 1 HAVING sum(v) >= 10"""
    assert in_words(sql, "duckdb") == (
        "In the step “open”: keeps only rows where closed is empty and kind is not one of 'x', 'y'.",
        "Matches rows to b where b.id is open.id, keeping rows without a match.",
        "Makes one row for each kind.",
        "Keeps only groups where SUM(v) is at least 10.",
    )


def test_a_filter_within_an_aggregate_is_put_in_words():
    sql = """SELECT sum(v) FILTER (kind = 'x') AS x, sum(CASE kind WHEN 'y' THEN v ELSE 0 END) AS y, sum(v) AS whole,
             sum(if(n > 1, v, -v)) FROM a"""
    assert in_words(sql, "duckdb") == (
        "For x, takes in only rows where kind is 'x'.",
        "For y, takes in only rows where kind is 'y'.",
        "For one column, chooses each row's value by CASE WHEN n > 1 THEN v ELSE -v END.",
    )
