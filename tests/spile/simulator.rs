//! The simulator, seen through plain RFC calls.

mod conditions;
mod data;
mod odata;
mod wire;

use spile::rfc::{Destination, Pool, Request, RfcError, for_each_line, record};
use spile::sim::{self, Options, Simulator};

use crate::scripted::{destination, lines};

/// A simulator and a connection to it.
struct Sap {
    sim: Simulator,
    pool: Pool,
}

fn connect(sim: &Simulator, password: &str) -> Pool {
    Pool::new(Destination { password: password.into(), ..destination(sim.port()) })
}

/// A small system that doesn't compress, which unoptimised builds are slow at.
fn options(generation: u8) -> Options {
    Options { generation, scale: 100, no_compression: true, ..Options::default() }
}

fn request(function: &str, table: &str, fields: &str, condition: &str) -> Request {
    let request = Request::new(function).text("QUERY_TABLE", table, 30).want("DATA");
    request.text_table("FIELDS", 103, fields.split_whitespace()).text_table("OPTIONS", 72, condition.lines())
}

/// A sorted read, where the generation can sort.
fn read(table: &str, fields: &str, condition: &str) -> Request {
    request("RFC_READ_TABLE", table, fields, condition).text("GET_SORTED", "X", 1)
}

impl Sap {
    fn start(options: Options) -> Self {
        let sim = Simulator::start(options).unwrap();
        Self { pool: connect(&sim, sim::PASSWORD), sim }
    }

    fn with_table(options: Options, fields: &str, rows: &str) -> Self {
        let sap = Self::start(options);
        sap.sim.add_table("ZT", &format!("field,key,ddic_type,length,decimals\n{fields}"), rows).unwrap();
        sap
    }

    async fn rows(&self, request: Request) -> Vec<String> {
        lines(&self.pool.call(&request).await.unwrap(), "DATA")
    }

    /// Sorted rows, each cut into trimmed cells.
    async fn cells(&self, table: &str, fields: &str, condition: &str) -> Vec<Vec<String>> {
        let rows = self.rows(read(table, fields, condition).text("DELIMITER", "|", 1)).await;
        rows.iter().map(|row| row.split('|').map(|cell| cell.trim().into()).collect()).collect()
    }

    /// The name of the exception or the short dump, or `ok`.
    async fn outcome(&self, request: Request) -> String {
        match self.pool.call(&request).await {
            Ok(_) => "ok".into(),
            Err(RfcError::Exception { key, .. } | RfcError::Dump { id: key, .. }) => key,
            Err(other) => panic!("{other}"),
        }
    }
}

const AMOUNTS: &str = "ID,X,CHAR,2,\nAMOUNT,,CURR,13,2\nGUID,,RAW,2,";

#[tokio::test]
async fn each_generation_lays_out_a_row_its_own_way() {
    for (generation, row, layout) in [
        (1, "AB*91847608.00-01", ["000000000002X", "000002000013P", "000015000002C"]),
        (2, "0112291847608.00AB", ["000000000002C", "000002000013P", "000016000002X"]),
        (3, "AB12291847608.00-01", ["000000000002X", "000002000015P", "000017000002C"]),
    ] {
        let sap = Sap::with_table(options(generation), AMOUNTS, "ID,AMOUNT,GUID\n01,-12291847608,abcd");
        let reply = sap.pool.call(&read("ZT", "GUID AMOUNT ID", "")).await.unwrap();
        assert_eq!(lines(&reply, "DATA"), [row]);
        assert_eq!(lines(&reply, "FIELDS").iter().map(|field| &field[30..]).collect::<Vec<_>>(), layout);
        let interface = sap.pool.interface("RFC_READ_TABLE").await.unwrap().unwrap();
        assert_eq!([interface.has("GET_SORTED"), interface.has("ET_DATA")], [generation > 1; 2]);
    }
}

#[tokio::test]
async fn each_generation_fails_its_own_way() {
    const NOT_VALID: &str = "OPTION_NOT_VALID";
    const BAD_SYNTAX: [&str; 3] = ["SAPSQL_PARSE_ERROR", NOT_VALID, NOT_VALID];
    let orders = |condition| read("VBAK", "VBELN", condition);
    let cases = [
        (read("ZNONE", "", ""), ["TABLE_NOT_AVAILABLE"; 3]),
        (read("RFCTEST", "", ""), ["TABLE_WITHOUT_DATA"; 3]),
        (read("KNA1", "KUNNR", ""), ["NOT_AUTHORIZED"; 3]),
        (read("VBAK", "VBELN NOPE", ""), ["FIELD_NOT_VALID", "ok", "TABLE_WITHOUT_DATA"]),
        (read("VBAK", "", ""), ["DATA_BUFFER_EXCEEDED"; 3]),
        (read("VBAK", "", "VBELN = 'none'"), ["DATA_BUFFER_EXCEEDED", "ok", "ok"]),
        (read("VBAK", "", "").text("NO_DATA", "X", 1), ["ok"; 3]),
        (read("VBAP", "VBELN", "").int("ROWCOUNT", 1), ["ASSIGN_BASE_WRONG_ALIGNMENT", "ok", "ok"]),
        (request("BBP_RFC_READ_TABLE", "VBAP", "VBELN", "").int("ROWCOUNT", 1), ["ok"; 3]),
        (read("ZT", "NOTE", ""), ["ASSIGN_CASTING_ILLEGAL_CAST", "TABLE_WITHOUT_DATA", "TABLE_WITHOUT_DATA"]),
        (read("ZT", "BODY", ""), ["ASSIGN_CASTING_ILLEGAL_CAST", NOT_VALID, NOT_VALID]),
        (read("ZT", "SIZE BODY", ""), ["ASSIGN_CASTING_ILLEGAL_CAST", "ok", "ok"]),
        (request("RFC_READ_TABLE", "VBAK", "VBELN", "").int("ROWSKIPS", 1), ["ok", NOT_VALID, NOT_VALID]),
        (orders("AUART = 'TA' AND (ERDAT > '20230301')"), ["ok", NOT_VALID, NOT_VALID]),
        (orders("KTEXT = 'UPPER LEFT DOOR'"), ["ok", "ok", NOT_VALID]),
        (orders("AUART='TA'"), BAD_SYNTAX),
        (orders("AUART = 'TA'\nVKORG = '1000'"), BAD_SYNTAX),
        (orders("KTEXT = 'two\nlines'"), BAD_SYNTAX),
        (orders("MANDT = '100'"), BAD_SYNTAX),
        (orders("VKORG = '20000'"), ["SAPSQL_DATA_LOSS"; 3]),
        (orders("ERDAT = '2024'"), ["SAPSQL_DATA_LOSS"; 3]),
        (orders("AWAHR = '1A'"), ["SAPSQL_DATA_LOSS"; 3]),
        (orders("VKORG IN ('1','2','3')"), ["DBIF_RSQL_INVALID_RSQL"; 3]),
        (read("BSEG", "BELNR", ""), ["TSV_TNEW_PAGE_ALLOC_FAILED"; 3]),
        (
            read("BSEG", "BELNR", "").int("ROWSKIPS", 250).int("ROWCOUNT", 10),
            ["TIME_OUT", "TSV_TNEW_PAGE_ALLOC_FAILED", "TSV_TNEW_PAGE_ALLOC_FAILED"],
        ),
    ];
    for generation in 1..=3 {
        let (memory_limit_rows, time_limit_rows, denied_tables) = (Some(150), Some(200), vec!["kna1".into()]);
        let options =
            Options { memory_limit_rows, time_limit_rows, denied_tables, max_in_list: 2, ..options(generation) };
        let sap = Sap::with_table(options, "ID,X,CHAR,2,\nNOTE,,STRING,,\nSIZE,,INT2,,\nBODY,,LCHR,300,", "");
        for (index, (request, expected)) in cases.iter().enumerate() {
            let expected = expected[usize::from(generation) - 1];
            assert_eq!(sap.outcome(request.clone()).await, expected, "case {index}, generation {generation}");
        }
    }
}

#[tokio::test]
async fn et_data_has_whole_values_in_the_users_notation() {
    for (generation, expected) in [(2, "01→2.949,00-→ABCD→a<b→c"), (3, "01→2949.00-→ABCD→a<b→c")] {
        let fields = format!("{AMOUNTS}\nNOTE,,STRING,,");
        let sap = Sap::with_table(options(generation), &fields, "ID,AMOUNT,GUID,NOTE\n01,-2949,abcd,a<b→c");
        for (fields, expected) in [("", expected), ("NOTE", "a<b→c")] {
            let request = read("ZT", fields, "").text("USE_ET_DATA_4_RETURN", "X", 1).text("DELIMITER", "→", 1);
            let (reply, mut found) = (sap.pool.call(&request.want("ET_DATA")).await.unwrap(), Vec::new());
            for_each_line(reply.xml("ET_DATA").unwrap(), |line| found.push(line.to_owned())).unwrap();
            assert_eq!(found, [expected]);
        }
    }
}

#[tokio::test]
async fn the_wide_functions_pick_the_smallest_table_that_fits() {
    let options = Options { sapds: true, output_length_slots: true, ..options(1) };
    let sap = Sap::with_table(options, AMOUNTS, "ID,AMOUNT,GUID\n01,-12291847608,abcd");
    assert!(sap.pool.interface("/BODS/RFC_READ_TABLE2").await.unwrap().is_none());
    for (table, name, rows) in [("VBAK", "TBLOUT2048", 100), ("ZT", "TBLOUT128", 1)] {
        let request = request("/SAPDS/RFC_READ_TABLE2", table, "", "").want("OUT_TABLE").want(name);
        let reply = sap.pool.call(&request).await.unwrap();
        assert_eq!((reply.text("OUT_TABLE").unwrap().as_str(), lines(&reply, name).len()), (name, rows));
        assert!(table != "ZT" || lines(&reply, name) == ["01   12291847608.00-ABCD"]);
    }
}

#[tokio::test]
async fn unsorted_reads_return_changing_subsets_of_the_matches() {
    for clustered_subsets in [false, true] {
        let sap = Sap::start(Options { clustered_subsets, ..options(1) });
        let request = read("VBAK", "VBELN", "VBELN >= '0000010020'");
        let first = sap.rows(request.clone().int("ROWCOUNT", 10)).await;
        assert_ne!(first, sap.rows(request.clone().int("ROWCOUNT", 10)).await);
        let numbers: Vec<u32> = first.iter().map(|row| row.parse().unwrap()).collect();
        let neighbours = numbers.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) == 1).count();
        assert_eq!(neighbours >= 8, clustered_subsets);
        let mut all = sap.rows(request).await;
        all.sort();
        assert_eq!(all, (10_020..10_100).map(|number| format!("{number:010}")).collect::<Vec<_>>());
    }
}
