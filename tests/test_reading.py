import duckdb
import pandas as pd
import pytest

from tfrec_core import TfrecError, read_interactions

CLEAN = "session_id,item_id,timestamp\ns2,c,1700000300\ns1,b,1700000200\ns1,a,1700000100\n"


def items(table):
    return table["item_id"].tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN,
        CLEAN + "\n,,\n",
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\ns1", "\n  \ns1"),
        CLEAN.replace("s1,", "\xa0s1,"),
        CLEAN.encode("utf-16"),
        "Clicks by product\nExported,2024-01-01\n\n" + CLEAN,
        '"Best" clicks\n"Of\nMarch",\n' + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Who,Product,\n" + CLEAN,
        CLEAN.replace("\ns1", "\nsession_id,item_id,timestamp\ns1", 1),
        CLEAN.replace("session_id,item_id,timestamp", "Session ID,productId,Event Time"),
        CLEAN.replace("00\n", "00000\n"),
    ],
)
def test_ways_of_saving_give_the_same_table(read, content):
    assert items(read(CLEAN)) == ["a", "b", "c"]
    pd.testing.assert_frame_equal(read(content), read(CLEAN))


def test_csv_parquet_and_dataframe_agree(read, tmp_path):
    expected = read(CLEAN)
    duckdb.read_csv(str(tmp_path / "log.csv")).write_parquet(str(tmp_path / "log.parquet"))
    for source in (tmp_path / "log.parquet", pd.read_csv(tmp_path / "log.csv"), expected):
        pd.testing.assert_frame_equal(read_interactions(source), expected)


def test_ids_are_text(read):
    ids = [
        "007",
        "7",
        "7.0",
        "NA",
        "null",
        "[UNK]",
        "1e5",
        "#1",
        "'q'",
        "1234567890123456789",
        "=1+1",
        "茶",
    ]
    assert items(read("session,item\n" + "".join(f"1,{item}\n" for item in ids))) == ids


def test_names_of_files_and_columns_are_text(read):
    read("session,item\n1,wrong\n", name="log1.csv")
    table = read(
        'visit,"x""; DROP"\n1,a\n', "log[1].csv", session_column="visit", item_column='x"; DROP'
    )
    assert items(table) == ["a"]


def test_time_zones_are_applied_and_ties_keep_the_files_order(read):
    times = {
        "z": "2024-01-01 10:00:00",
        "y": "2024-01-01T10:00:00Z",
        "x": "2024-01-01T11:30:00+02:00",
    }
    table = read("session,item,time\n" + "".join(f"1,{i},{t}\n" for i, t in times.items()))
    assert items(table) == ["x", "z", "y"]
    assert table["timestamp"][0] == pd.Timestamp("2024-01-01 09:30")


def test_without_times_positions_or_rows_give_the_order(read):
    assert items(read("session,item,position\n10,d,10\n9,b,1\n10,c,2\n9,a,0\n")) == list("abcd")
    assert items(read("session,item\n10,a\n9,c\n10,b\n9,d\n")) == list("abcd")


def test_rows_without_ids_are_counted(read):
    table = read("session,item\n1,a\n,b\n1,\n1, \n")
    assert (items(table), table.attrs["rows_without_ids"]) == (["a"], 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("who,item\n1,a\n", "no session column.*'who', 'item'.*--session-column"),
        ("session,sku,item\n1,a,b\n", "'sku', 'item' could be the item column"),
        (
            "session,item,time\n1,a,5\n1,b,01/02/03\n",
            "row 2 has '01/02/03'.*--date-order dmy or mdy or ymd",
        ),
        ("session,item,time\n1,a,\n", "row 1 has nothing in the time column"),
        ("session,item,position\n1,a,first\n", "'first' in the position column"),
        ("session,item,position\n1,a,NaN\n", "'NaN' in the position column"),
        ("session,item\n" + "1,a\n" * 9 + "1,b,c\n1,d\n", "Line 11 does not"),
        ("session,item\n1,a\nsession,item,price\n" + "2,b,9\n" * 9, "Line 3 does not"),
        ("session,item,ClickedAt\n1,a,5\n", "'ClickedAt' may hold.*--time-column"),
        ("session,item\n", "No row has both"),
        ("", "It is empty"),
        (b"PK\x03\x04\x00\x00", "It is not text"),
        ('session,item\n1,"a\n1,b\n', "Line 2 has a quote"),
        ('session,item,name\n1,a,"Big TV\n1,b,c\n1,d,TV 32"\n', "line 2 ends only on line 4"),
        ("session,item,item\n1,a,b\n", "could be the item column. Rename one"),
        ("session,item\n1,1.23457E+18\n", "lost digits"),
        ("session,item,qty\n1,a,two\n", "'two' in the quantity column"),
        ("session,item,qty\n1,a,0\n", "Every row is dropped.*non positive quantities: 1"),
        ("session,item\n1,th\xe9\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_bad_files_get_a_message_with_the_fix(read, content, message):
    with pytest.raises(TfrecError, match=message):
        read(content)


def test_a_folder_name_is_not_a_column(read, tmp_path):
    (tmp_path / "item=x").mkdir()
    assert items(read("session,item\n1,a\n", "item=x/log.csv")) == ["a"]


def test_an_ordering_column_can_be_switched_off(read):
    content = "session,item,position,dwell_time\n1,a,9,9\n1,b,,1\n"
    assert items(read(content, position_column="", time_column="")) == ["a", "b"]


def test_time_orders_a_session_and_position_breaks_its_ties(read):
    assert items(read("session,item,time,position\n1,c,9,0\n1,b,5,2\n1,a,5,1\n")) == list("abc")


def test_one_column_cannot_play_two_parts(read):
    with pytest.raises(TfrecError, match="two parts"):
        read(CLEAN, item_column="session_id")


def test_dataframes_as_people_have_them():
    times = pd.to_datetime(["2024-01-03", "2024-01-02", "2024-01-01"]).rename("time")
    frame = pd.DataFrame({"session": 1, "item": [7, None, 8], "week": times.to_period("W")}, times)
    assert items(read_interactions(frame)) == ["8", "7"]
    assert items(read_interactions(frame.assign(item="thé's".encode()))) == ["thé's"] * 3


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TfrecError, match=r"absent\.csv: There is no such file"):
        read_interactions(tmp_path / "absent.csv")


def test_an_encoding_can_be_named_and_matters_only_in_the_columns_read(read):
    assert items(read("session,item\n1,€é\n".encode("cp1252"), encoding="cp1252")) == ["€é"]
    assert items(read("session,item\n1,€é\n", encoding="cp1252")) == ["€é"]
    assert items(read("session,item,note\r\n1,a,é\n".encode("cp1252"))) == ["a"]
    with pytest.raises(TfrecError, match="no encoding 'klingon'"):
        read(CLEAN, encoding="klingon")


def test_values_may_look_like_names_or_hold_line_breaks(read):
    content = ',session,item,role,page\n0,1,a,guest,"2 for 1,\nor 3"\n1,1,b,customer,product\n'
    assert items(read(content)) == ["a", "b"]


def test_long_numbers_keep_their_digits_or_are_refused():
    ids = [2**63 - 1, 2**63 - 2]
    table = read_interactions(pd.DataFrame({"session": ids, "item": ids}))
    assert items(table) == table["session_id"].tolist() == list(map(str, ids))
    with pytest.raises(TfrecError, match="lost digits"):
        read_interactions(pd.DataFrame({"session": 1, "item": [*ids, None]}))
    with pytest.raises(TfrecError, match="lost digits"):
        read_interactions(pd.DataFrame({"session": [1], "item": 214536502}, dtype="float32"))


def test_sessions_that_look_like_one_number_stay_apart(read):
    ids = ["7", "007", "7.0", "+7", "0", "-7", "18446744073709551616"]
    assert read("session,item\n" + "".join(f"{s},a\n" for s in ids))["session_id"].tolist() == ids


@pytest.mark.parametrize(
    ("name", "start", "repeated", "count", "message"),
    [
        ("log.csv", "session,item\n1,", "x", 4097, "id is longer than 4,096"),
        ("log.csv", "session,item\n1,", "x", 2**24, "longer than 16 MB"),
        ("log.csv", "session,item\n" + "1,a\n" * 99 + "1,", "x", 2**25, "longer than 16 MB"),
        ("log.jsonl", '{"session": 1, "item": "', "x", 2**26, "longer than 16 MB"),
        ("log.jsonl", '{"item": 1, "session": ' + "[" * 10**5, "]", 10**5, "more than 32 deep"),
    ],
    ids=["id", "first line", "later line", "record", "nesting"],
)
def test_input_past_a_limit_is_refused(read, name, start, repeated, count, message):
    with pytest.raises(TfrecError, match=message):
        read(start + repeated * count + "}\n", name)
