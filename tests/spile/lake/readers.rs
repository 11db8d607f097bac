//! Python's `deltalake`, pyarrow and DuckDB read what Spile writes, and Spile goes on after `deltalake` has written.

use spile::lake::table::Inferred;

use super::*;
use crate::peers::python;
use crate::sap::assert_mentions;

/// The lines that `script` prints, where `path` is the target's.
fn script(target: &Target, script: &str) -> Vec<String> {
    let script = format!(
        "import os, sys, duckdb, pyarrow as pa, pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
path = sys.argv[1]
def show(table): print(*sorted(','.join(map(str, row.values())) for row in pa.table(table).to_pylist()))
{script}
# The threads of deltalake and pyarrow sometimes abort the interpreter as it shuts down.
sys.stdout.flush(); os._exit(0)"
    );
    let printed = python(&["-c", &script, target.path().to_str().unwrap()]);
    String::from_utf8(printed).unwrap().lines().map(String::from).collect()
}

#[tokio::test]
#[ignore = "needs Python with deltalake, pyarrow and DuckDB"]
async fn deltalake_reads_every_type_and_trusts_the_statistics() {
    let columns = "id UInt8; /bic/z.a Utf8View; sum(\"x\") Decimal128(31, 2); day Date32; time Time32(ms); \
                   at Timestamp(ns); raw Binary; code Dictionary(Int8, Utf8); big UInt64; ok Boolean; f Float64";
    let rows = [
        "200,\"ü\",12345678901234567890123456789.01,2024-02-29,07:08:09,2024-01-01T00:00:00.000001,a,k,18446744073709551615,true,1.5",
        "1,,-0.05,0001-01-01,NULL,1969-12-31T23:59:59.999999,,NULL,0,false,NaN",
    ];
    let target = Target::new();
    target.load(&merge(), columns, &rows).await;
    assert_eq!(target.load(&merge(), columns, &rows).await, counts(0, 0, 0, 2));
    let printed = script(
        &target,
        "delta = DeltaTable(path)
table = delta.to_pyarrow_table()
print(delta.protocol().min_reader_version, *table.schema.types)
show(table)
for name in table.column_names[:6]:
    value = table[name].drop_null()[0]
    assert delta.to_pyarrow_dataset().to_table(filter=pa.compute.field(name) == value).num_rows == 1, name
show(QueryBuilder().register('t', delta).execute(\"SELECT id FROM t WHERE at > '2024-01-01T00:00:00Z' AND big > 1\").read_all())",
    );
    let expected = [
        "1 int16 string decimal128(31, 2) date32[day] string timestamp[us, tz=UTC] binary string decimal128(20, 0) bool double",
        "1,,-0.05,0001-01-01,None,1969-12-31 23:59:59.999999+00:00,b'',None,0,False,nan \
         200,\"ü\",12345678901234567890123456789.01,2024-02-29,07:08:09,2024-01-01 00:00:00.000001+00:00,b'a',k,18446744073709551615,True,1.5",
        "200",
    ];
    assert_eq!(printed, expected);
}

#[tokio::test]
#[ignore = "needs Python with deltalake, pyarrow and DuckDB"]
async fn nested_columns_are_merged_and_read() {
    let select = async |city: &str| {
        let sql = format!(
            "SELECT 1 AS id, {{'city': arrow_cast('{city}', 'Utf8View'), 'at': arrow_cast('07:08:09', 'Time32(Millisecond)')}} AS s, \
             [1, 2] AS l, MAP {{'k': 1}} AS m, NULL AS n"
        );
        SessionContext::new().sql(&sql).await.unwrap().collect().await.unwrap().remove(0)
    };
    let target = Target::new();
    for (city, expected) in [("Ulm", counts(1, 0, 0, 0)), ("Kiel", counts(0, 1, 0, 0)), ("Kiel", counts(0, 0, 0, 1))] {
        assert_eq!(target.try_load(&merge(), &select(city).await).await.unwrap(), expected);
    }
    assert_eq!(target.select("s['city'], l[2]").await, ["Kiel,2"]);
    let printed = script(&target, "show(DeltaTable(path).to_pyarrow_table())");
    assert_eq!(printed, ["1,{'city': 'Kiel', 'at': '07:08:09'},[1, 2],[('k', 1)],None"]);
    let plain = Target::new();
    for _ in 0..2 {
        plain.try_load(&Spec::new(Format::Parquet, Write::Append), &select("Ulm").await).await.unwrap();
    }
    assert_eq!(script(&plain, "show(pq.read_table(path, columns=['l']))"), ["[1, 2] [1, 2]"]);
}

#[tokio::test]
#[ignore = "needs Python with deltalake, pyarrow and DuckDB"]
async fn deltalake_reads_partitions_new_columns_and_old_versions_past_a_checkpoint() {
    let (target, spec) = (Target::new(), Spec { partition_by: names("city day"), ..merge() });
    for id in 0..11 {
        let rows = [&format!("0,a/b {id}%,2024-01-31"), "1,NULL,NULL"];
        target.load(&spec, "id Int32; city Utf8; day Date32", &rows).await;
    }
    target.load(&spec, "id Int32; city Utf8; day Date32; new Int64", &["2,Köln,2024-01-31,7"]).await;
    let printed = script(
        &target,
        "show(DeltaTable(path).to_pyarrow_table())\nshow(DeltaTable(path, version=3).to_pyarrow_table())",
    );
    let latest = "0,a/b 10%,2024-01-31,None 1,None,None,None 2,Köln,2024-01-31,7";
    assert_eq!(printed, [latest, "0,a/b 3%,2024-01-31 1,None,None"]);
}

#[tokio::test]
#[ignore = "needs Python with deltalake, pyarrow and DuckDB"]
async fn readers_of_a_plain_folder_see_new_columns_and_nothing_staged() {
    let (target, spec) =
        (Target::new(), Spec { partition_by: names("city"), ..Spec::new(Format::Parquet, Write::Append) });
    target.load(&spec, "id Int32; city Utf8", &["1,Ulm"]).await;
    target.load(&spec, "id Int32; city Utf8; time Time32(ms)", &["2,Ulm,07:08:09"]).await;
    target.open().await.compact().await.unwrap();
    stage(&target.open().await, &spec, &batch("id Int32; city Utf8; time Time32(ms)", &["3,Ulm,NULL"])).await.unwrap();
    let printed = script(
        &target,
        "show(pq.read_table(path))\nshow(duckdb.execute('FROM read_parquet(?)', [path + '/**/*.parquet']).to_arrow_table())",
    );
    assert_eq!(printed, ["1,None,Ulm 2,07:08:09,Ulm"; 2]);
}

#[tokio::test]
#[ignore = "needs Python with deltalake, pyarrow and DuckDB"]
async fn loads_go_on_after_another_program_has_added_a_member_and_tidied_up() {
    let inferred = Some(Inferred::Flag("guess".into()));
    let (target, spec) =
        (Target::new(), history(History { historical: names("city"), inferred, ..Default::default() }));
    target.load(&spec, "id Int32; city Utf8", &["1,Ulm"]).await;
    script(
        &target,
        "schema = DeltaTable(path).to_pyarrow_table().schema
write_deltalake(path, pa.Table.from_pylist([dict(id=2, city='?', is_current=True, guess=True)], schema), mode='append')
delta = DeltaTable(path)
delta.optimize.compact()
delta.create_checkpoint()
delta.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)",
    );
    assert_eq!(target.load(&spec, "id Int32; city Utf8", &["1,Kiel", "2,Jena"]).await, counts(0, 2, 0, 0));
    let printed =
        script(&target, "show(DeltaTable(path).to_pyarrow_table(columns=['id', 'city', 'is_current', 'guess']))");
    assert_eq!(printed, ["1,Kiel,True,False 1,Ulm,False,False 2,Jena,True,False"]);

    script(&target, "DeltaTable(path).restore(2)");
    assert_mentions(&target.refusal(&spec, "id Int32; city Utf8", &[]).await, &["restored", "start again"]);
    let theirs = Target::new();
    script(&theirs, "write_deltalake(path, pa.table({'id': [1]}))");
    assert_mentions(&theirs.refusal(&merge(), "id Int64", &[]).await, &["Spile did not write"]);
}
