"""Each kind of file, and each publisher's layout. Every row here is made up."""

import gzip
import json

import duckdb
import pandas as pd
import pytest

from tfrec_core import TfrecError, read_interactions
from tfrec_core.reading.items import read_ids, read_titles

TRACKS = [{"type": "track", "id": 20, "playstart": 60}, {"type": "track", "id": 10, "playstart": 0}]
PLAYS = json.dumps({"subjects": [{"type": "user", "id": 4}], "objects": TRACKS})
# Each holds one session, in which item 10 is clicked at 2020-09-13 12:26:40, and then item 20.
PUBLISHED = {
    "yoochoose-clicks.dat": "3,2020-09-13T12:27:40.000Z,20,S\n3,2020-09-13T12:26:40.000Z,10,0\n",
    "yoochoose-buys.dat": "3,2020-09-13T12:26:40.000Z,10,0,0\n3,2020-09-13T12:27:40.000Z,20,5,1\n",
    "session-rec.txt": "SessionId\tItemId\tTime\n3\t20\t1600000060.5\n3\t10\t1600000000.0\n",
    "recbole.inter": "session_id:token\titem_id:token\ttimestamp:float\n"
    "3\t20\t1600000060\n3\t10\t1600000000\n",
    "retailrocket.csv": "timestamp,visitorid,event,itemid,transactionid\n"
    "1600000060000,4,transaction,20,99\n1600000000000,4,view,10,\n",
    "rees46.csv": "event_time,event_type,product_id,category_id,user_id,user_session\n"
    "2020-09-13 12:26:40 UTC,view,10,1,4,ab-12\n2020-09-13 12:27:40 UTC,cart,20,1,4,ab-12\n"
    "2020-09-13 12:28:40 UTC,remove_from_cart,20,1,4,ab-12\n",
    "online-retail.csv": "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID\n"
    "3,10,6,9/13/2020 12:26:40,\n3,20,1,9/13/2020 12:26:40,\nC4,20,-1,9/14/2020 8:00,7.0\n",
    "otto.jsonl": '{"session":3,"events":[{"aid":10,"ts":1600000000000,"type":"clicks"},'
    '{"aid":20,"ts":1600000000000,"type":"carts"}]}\n',
    "sessions.idomaar": f'event.session\t3\t1600000000\t{{"numtracks":2,"playtime":9}} {PLAYS}\n',
}
LOG = pd.DataFrame(
    {
        "session_id": ["s1", "s1", "s2", "s2"],
        "item_id": ["007", "7.0", "NA", "1234567890123456789"],
        "timestamp": pd.date_range("2024-02-01 23:00", periods=4, freq="30min"),
    }
)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_layouts_need_no_options(read, name):
    table = read(PUBLISHED[name], name, task="sessions")
    assert table["item_id"].tolist() == ["10", "20"]
    assert table["session_id"].nunique() == 1
    assert table["timestamp"][0] == pd.Timestamp("2020-09-13 12:26:40")


def test_diginetica_is_ordered_by_timeframe_whatever_the_date(read):
    rows = "1;NA;c;900;2016-05-09\n1;NA;a;80;2016-05-09\n1;NA;b;700;2016-05-10\n"
    table = read("session_id;user_id;item_id;timeframe;eventdate\n" + rows)
    assert table["item_id"].tolist() == read_interactions(table)["item_id"].tolist() == list("abc")


SAVERS = {
    "log.tsv": lambda log, path: log.to_csv(path, sep="\t", index=False),
    "log.CSV.GZ": lambda log, path: log.to_csv(path, compression="gzip"),
    "log.jsonl": lambda log, path: log.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "log.json.gz": lambda log, path: log.to_json(path, orient="records", date_format="iso"),
    "log.parquet": lambda log, path: duckdb.from_df(log).write_parquet(str(path)),
    "log.xlsx": lambda log, path: log.to_excel(path, startrow=2, startcol=1, index=False),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_kind_of_file_gives_the_same_table(name, tmp_path):
    SAVERS[name](LOG, tmp_path / name)
    table = read_interactions(tmp_path / name)
    assert table.astype({"session_id": str, "item_id": str}).to_dict() == LOG.to_dict()


def test_a_folder_or_a_glob_is_one_log_in_the_order_of_its_names(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/day-10.csv").write_text("item,session\nc,1\n")
    (tmp_path / "b/day-9.csv.gz").write_bytes(gzip.compress(b"Session;SKU\n1;b\n"))
    (tmp_path / "a.jsonl").write_text('{"session": 1, "item": "a"}\n')
    for litter in ("_SUCCESS", ".crc", "b/~$lock.xlsx", "_temporary/0.csv"):
        (tmp_path / litter).parent.mkdir(exist_ok=True)
        (tmp_path / litter).write_text("?")
    assert read_interactions(tmp_path)["item_id"].tolist() == list("abc")
    assert read_interactions(tmp_path / "*/day-*")["item_id"].tolist() == list("bc")

    (tmp_path / "c.csv").write_text("session,item,time\n1,d,5\n")
    with pytest.raises(TfrecError, match=r"c\.csv: Its columns are .* those of a\.jsonl"):
        read_interactions(tmp_path)


def test_every_sheet_with_the_columns_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"sku": [7], "name": ["Tea"]}).to_excel(book, sheet_name="Range")
        for year in (2023, 2024):
            pd.DataFrame({"session": [1], "sku": [year]}).to_excel(book, sheet_name=str(year))
    assert read_interactions(tmp_path / "log.xlsx")["item_id"].tolist() == ["2023", "2024"]
    skipped = read_interactions(tmp_path / "log.xlsx").attrs["skipped_sheets"]
    assert skipped == ["log.xlsx, sheet Range"]
    assert read_titles(tmp_path / "log.xlsx") == {"7": "Tea"}
    with pytest.raises(TfrecError, match="sheet Range: There is no user column"):
        read_interactions(tmp_path / "log.xlsx", task="users")


def test_nested_records_keep_their_ids_and_count_empty_lists(read):
    records = [
        '{"visit": {"id": 1}, "tags": ["x"], "items": [7, 7.0, "007", 12345678901234567890123]}',
        '{"visit": {"id": 2}, "items": []}',
    ]
    table = read("\ufeff" + "\n".join(records), "log.jsonl")
    assert table["item_id"].tolist() == ["7", "7.0", "007", "12345678901234567890123"]
    assert table.attrs["rows_without_ids"] == 1


def test_only_the_list_of_items_makes_rows_and_a_visitor_need_not_sign_in(read):
    event = {
        "user_id": None,
        "anonymousId": "a",
        "ts": 5,
        "tags": [{"type": "x"}, {"type": "y"}],
        "device": {"type": "return"},
        "properties": {"sku": "tea"},
    }
    assert read(json.dumps(event), "log.jsonl", task="sessions")["item_id"].tolist() == ["tea"]
    frame = pd.DataFrame({"session": [1], "item": ["tea"], "type": [["x", "y"]]})
    assert len(read_interactions(frame)) == 1


def test_rows_that_two_exports_share_count_once(tmp_path):
    pd.concat([LOG[:1], LOG[:2]]).to_csv(tmp_path / "monday.csv")
    LOG[1:].to_csv(tmp_path / "tuesday.csv")
    table = read_interactions(tmp_path)
    assert (len(table), table.attrs["rows_in_two_files"]) == (5, 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv.gz", gzip.compress(b"session,item\n" + b"1,a\n" * 999_999)[:-20], "whole"),
        ("log.csv.gz", b"session,item\n", "whole"),
        ("log.parquet", b"session,item\n", "whole"),
        ("log.xlsx", b"session,item\n", "not a whole workbook"),
        ("log.jsonl", b'{"session": 1, "item": 2}\n{"session": 1, "it\n', "not JSON near"),
    ],
    ids=["cut gzip", "no gzip", "no parquet", "no workbook", "cut json"],
)
def test_a_damaged_file_is_refused(read, name, content, message):
    with pytest.raises(TfrecError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    "content",
    [
        "1::Toys::Children's\n2::Café (1990)::Drama\n".encode("latin-1"),
        "1::Toys::Children\n2::Café (1990)::Drama\n".encode(),
        f"1|Toys|||{'|0' * 19}\n2|Café (1990)|||{'|0' * 19}\n".encode("latin-1"),
        "StockCode,Description\n1,Toys\n2,damaged\n2,Café (1990)\n2,Café (1990)\n3,\n".encode(),
    ],
    ids=["1M", "10M", "100K", "orders"],
)
def test_titles(content, tmp_path):
    (tmp_path / "items").write_bytes(content)
    assert read_titles(tmp_path / "items") == {"1": "Toys", "2": "Café (1990)"}


@pytest.mark.parametrize(
    ("content", "titles"),
    [
        ('{"a": " Tea ", "A": "Thé", "b": "", "c": null}', {"a": "Tea", "A": "Thé"}),
        ('\ufeff{\n"007": "' + "x" * 501 + '"\n}\n', {"007": "x" * 500}),
        ('{"7": "Tea \\ud83c"}', {"7": "Tea ?"}),
        ('{"id": "7", "name": "Tea"}', {"7": "Tea"}),
        ('{"id": "7", "name": "Tea"}\n{"id": "8", "name": "Jam"}', {"7": "Tea", "8": "Jam"}),
        ('[{"id": 7, "name": "Tea"}]', {"7": "Tea"}),
    ],
    ids=["by id", "by id, on several lines", "half an emoji", "one record", "lines", "array"],
)
def test_titles_in_json_are_by_id_or_in_records(content, titles, tmp_path):
    (tmp_path / "titles.json").write_text(content, encoding="utf-8")
    assert read_titles(tmp_path / "titles.json") == titles


def test_a_record_of_nothing_but_a_list_offers_the_fields_in_it(tmp_path):
    path = tmp_path / "stock.json"
    path.write_text('{"ids": ["007", "7"]}')
    assert read_ids(path) == ["007", "7"]

    path.write_text('{"products": [{"code": 7, "title": "Tea"}]}')
    for reader in (read_ids, read_titles):
        with pytest.raises(TfrecError, match=r"no item column.*'products\.code'.*Python\)\.$"):
            reader(path)
    assert read_titles(path, "products.code") == {"7": "Tea"}
