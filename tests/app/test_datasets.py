import csv
import gzip
import io

import pyarrow.parquet as pq
import pytest

from lunecut.data.example import example_csv
from tests.service import new_name

PARQUET = {"Accept": "application/vnd.apache.parquet"}
SMALL = "size,colour,label\n1.5,red,a\n,blue,b\n3,,a\n4,grün,b\n".encode()


def test_an_upload_says_how_it_was_read(server):
    reply = server.send("POST", "/datasets", SMALL, name="small.csv")
    dataset = reply.json()
    assert reply.status_code == 201
    assert (dataset["name"], dataset["rows"], dataset["label"]) == ("small.csv", 4, "label")
    assert dataset["classes"] == {"a": 2, "b": 2}
    columns = [(column["name"], column["kind"], column["missing"]) for column in dataset["columns"]]
    assert columns == [("size", "numeric", 1), ("colour", "categorical", 1)]
    assert server.http.get(reply.headers["location"]).json() == dataset


def test_a_form_gives_the_file_its_name_and_options(server):
    reply = server.http.post(
        "/api/v1/datasets", files={"file": ("mine.csv", example_csv())}, data={"label": "contract"}
    )
    assert (reply.json()["name"], reply.json()["label"]) == ("mine.csv", "contract")
    assert "`file`" in server.http.post("/api/v1/datasets", files={"other": ("x", SMALL)}).json()["detail"]


def test_the_digest_follows_the_content_not_the_format(server):
    digests = [server.upload(data)["digest"] for data in (SMALL, gzip.compress(SMALL), SMALL.replace(b"1.5", b"2"))]
    assert digests[0] == digests[1] != digests[2]


def test_a_parquet_download_has_the_cells_of_the_pages_and_uploads_as_the_same_table(server):
    codes = ["=1+1", "007", "", "grün"] * 15
    lines = (f"K{row},{row % 7 / 2},{row % 28 + 1}/03/2021,{code},,{'ab'[row % 2]}\n" for row, code in enumerate(codes))
    dataset = server.upload(("key,size,day,code,empty,label\n" + "".join(lines) + "K60,,,,,a\n").encode(), id="key")
    path = f"/datasets/{dataset['id']}/rows"
    download = server.send("GET", path, headers=PARQUET)
    assert download.headers["content-disposition"].endswith('.parquet"')
    assert pq.read_table(io.BytesIO(download.content)).to_pylist() == server.items(path)
    assert server.upload(download.content, like=dataset["id"])["digest"] == dataset["digest"]


def test_pages_and_the_download_hold_every_row_across_parts(server):
    rows = 70_000
    lines = (f"{','.join([str(row % 977 + 0.5)] * 8)},{row * 0.25},{'ab'[row % 2]}\n" for row in range(rows))
    dataset = server.upload(("a,b,c,d,e,f,g,h,x,label\n" + "".join(lines)).encode())
    path = f"/datasets/{dataset['id']}/rows"
    tail = server.items(path, cursor=50_000, limit=1000)
    assert [row["x"] for row in tail] == [row * 0.25 for row in range(50_000, rows)]
    download = server.send("GET", path, headers={"Accept": "text/csv"}).text
    assert [float(row["x"]) for row in csv.DictReader(io.StringIO(download))] == [row * 0.25 for row in range(rows)]
    assert pq.read_table(io.BytesIO(server.send("GET", path, headers=PARQUET).content))[50_000:].to_pylist() == tail
    assert server.call("GET", path, cursor=rows) == {"items": [], "next": None}


def test_the_list_pages_newest_first(server):
    made = [server.upload(SMALL)["id"] for _ in range(3)]
    assert [item["id"] for item in server.items("/datasets", limit=2)][:3] == made[::-1]


def test_like_reads_a_file_as_another_was_read(server):
    first = server.upload(b"code,size,kind\n1,2.5,a\n2,3.5,b\n1,1.5,a\n", categorical="code")
    second = server.upload(b"code,size,kind\n3,2.5,a\n4,3.5,b\n3,1,b\n", like=first["id"])
    assert second["columns"][0]["kind"] == "categorical"
    assert "no dataset" in server.refusal(404, "POST", "/datasets", SMALL, like="absent")


@pytest.mark.parametrize(
    ("body", "query", "cause"),
    [
        (b"", {}, "empty"),
        (SMALL, {"label": "nope"}, "nope"),
        (SMALL, {"lable": "a"}, "lable"),
        (SMALL, {"name": "a\0"}, "name"),
    ],
)
def test_a_refused_upload_names_the_cause_and_stores_nothing(server, body, query, cause):
    before = server.call("GET", "/datasets", limit=1)
    assert cause in server.refusal(422, "POST", "/datasets", body, **query)
    assert server.call("GET", "/datasets", limit=1) == before


def test_a_retried_upload_is_stored_once(server):
    key = {"Idempotency-Key": "upload-once"}
    first, second = (server.call("POST", "/datasets", SMALL, key) for _ in range(2))
    assert first == second
    assert "Idempotency-Key" in server.refusal(422, "POST", "/datasets", example_csv(), key)


def test_a_corrected_reading_replaces_only_an_unused_upload_of_the_same_file(server):
    name, content = new_name(), b"x,kind,y\n1,p,a\n2,q,a\n8,p,b\n9,q,b\n"
    first = server.upload(content, name=name)
    assert "not the file" in server.refusal(422, "POST", "/datasets", b"not a table", replaces=first["id"])
    retry = {"Idempotency-Key": name}
    second = server.call("POST", "/datasets", content, retry, replaces=first["id"], label="kind")
    assert server.call("POST", "/datasets", content, retry, replaces=first["id"], label="kind") == second
    server.edit(second["id"], rule="vote", report_only=True)
    server.upload(content, replaces=second["id"])
    names = [dataset["name"] for dataset in server.items("/datasets") if name in dataset["name"]]
    assert names == [f"{name} (reading 2)", name]


def test_a_reading_that_a_version_learned_from_is_not_replaced_even_if_it_came_second(server):
    files = b"x,y\n1,a\n2,a\n8,b\n9,b\n", b"x,y\n3,a\n7,b\n"
    ids = [server.upload(content)["id"] for content in files]
    server.job(f"/models/{new_name()}/versions", {"dataset_ids": ids})
    assert server.upload(files[1], replaces=ids[1])["name"].startswith("dataset (reading")
    assert server.call("GET", f"/datasets/{ids[1]}")["rows"] == 2


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"y,x\n" + b"".join(b"a,%d.5\n" % x for x in range(40)), {"label": ["y", "x"], "label_is_class": []}),
        (b"x,y\n1,Yes\n2,yes\n3,no\n", {"similar_labels": [], "label": ["x", "y"]}),
        (b"x,y\n1,a\n2,NA\n3,b\n", {"missing_labels": [], "label": ["x", "y"]}),
        (b"x,x,y\n1,2,a\n3,4,b\n", {"duplicate_names": [], "header": []}),
        (b"day,y\n01/02/2024,a\n03/04/2024,b\n", {"day_first": []}),
        (b"x,y\n1,a\n2,b\n3,a\nten,b\n", {"numeric": ["x"], "categorical": ["x"]}),
    ],
)
def test_a_refusal_names_the_options_that_settle_it(server, content, options):
    problem = server.send("POST", "/datasets", content).json()
    assert problem["options"] == options
    assert problem["detail"].startswith(problem["cause"]) and "=" not in problem["cause"]
