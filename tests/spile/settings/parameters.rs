//! `@Name` in conditions, queries and other settings.

use spile::abap::{DataType, Field, parse_condition};
use spile::job::settings::{Source, Write};
use spile::sql::script;

use super::{job, table};
use crate::desk::Desk;
use crate::sap::{Sap, assert_mentions, generation, rows_in};

fn fields() -> Vec<Field> {
    let field = |(name, code, length, exit): (&str, &str, usize, &str)| Field {
        conversion_exit: exit.into(),
        ..Field::new(name, DataType::from_code(code).unwrap(), code, length)
    };
    let dates = [("ERDAT", "DATS", 8, ""), ("AEDAT", "DATS", 8, ""), ("ERZET", "TIMS", 6, "")];
    let others = [("KUNNR", "CHAR", 10, "ALPHA"), ("NAME1", "CHAR", 40, ""), ("ZAEHL", "INT4", 10, "")];
    dates.into_iter().chain(others).map(field).collect()
}

/// As it goes to SAP.
fn condition(text: &str, params: &str, arguments: &[&str]) -> Result<String, String> {
    let job = job(&format!("table = 'VBAK'\nwhere = ''' {text} '''\nparams = {{ {params} }}"), arguments)?;
    let text = table(job).filter.unwrap().text(&fields()).map_err(|error| error.to_string())?;
    Ok(parse_condition(&text, "VBAK", &fields(), true)?.to_string())
}

#[test]
fn a_date_may_be_typed_either_way_and_may_have_a_default() {
    let text = "( VBAK~ERDAT GE @LastDate AND VBAK~AEDAT EQ '00000000' ) OR VBAK~AEDAT GE @LastDate";
    for (params, arguments) in [
        ("", &["param LastDate=20240101"][..]),
        ("", &["param lastdate=1", "param @LASTDATE=2024-01-01"]),
        ("LastDate = 2024-01-01", &[]),
        ("LastDate = 20240101", &[]),
        ("LastDate = 19990101", &["param LastDate=2024-01-01"]),
        ("LastDate = 19990101", &["set params.LastDate=20240101"]),
        (r#"LastDate = '#{ DateTime.Now.Year }#0101'"#, &[]),
        ("Year = 2024, LastDate = '@{Year}0101'", &[]),
    ] {
        let sent = condition(text, params, arguments).unwrap();
        assert_eq!(sent, "( ERDAT >= '20240101' AND AEDAT = '00000000' ) OR AEDAT >= '20240101'", "{params}");
    }
}

#[test]
fn each_kind_of_value_takes_its_fields_stored_form() {
    for (text, params, given, sent) in [
        (r#"ERDAT >= '#{ DateTime.Now.AddDays(-1).ToString("yyyyMMdd") }#'"#, "", "", "ERDAT >= '20240714'"),
        (r#"ERDAT >= #{DateTime.Now.ToString("yyyy-MM-dd")}#"#, "", "", "ERDAT >= '20240715'"),
        ("ERDAT BETWEEN '2024-01-01' AND @P", "", "2024-01-31", "ERDAT >= '20240101' AND ERDAT <= '20240131'"),
        ("ERDAT>=2024-01-01", "", "", "ERDAT >= '20240101'"),
        ("ERDAT >= '@P'", "", "2024-01-01", "ERDAT >= '20240101'"),
        ("NAME1 = @P", "", "2024-01-01", "NAME1 = '2024-01-01'"),
        ("ERZET<@P", "", "08:30:00", "ERZET < '083000'"),
        ("KUNNR = @P", "", "1000", "KUNNR = '0000001000'"),
        ("KUNNR LIKE @P", "", "1000", "KUNNR LIKE '1000'"),
        ("NAME1 LIKE '@P%'", "", "O'B", "NAME1 LIKE 'O''B%'"),
        ("NAME1 = 'a@P.com' OR NAME1 = '@5B@'", "", "x", "NAME1 = 'a@P.com' OR NAME1 = '@5B@'"),
        ("ZAEHL > @P", "P = 5", "-3", "ZAEHL > '-3'"),
        ("NAME1 = @P", "P = true", "", "NAME1 = 'X'"),
        ("NAME1 = @P", "P = true", "false", "NAME1 = ' '"),
        ("KUNNR IN @P", "P = [1, 'A']", "", "KUNNR IN ('0000000001','A')"),
        ("NAME1 IN ( @P )", "", r#"a, "b,""c" "#, r#"NAME1 IN ('a','b,"c')"#),
        ("NAME1 IN ('z', @P)", "P = ['a']", "b,c", "NAME1 IN ('z','b','c')"),
        ("NAME1 IN ('z', @P)", "", "b,c", "NAME1 IN ('z','b,c')"),
        ("NAME1 IN @P", "P = { type = 'text' }", "b,c", "NAME1 = 'b,c'"),
    ] {
        let argument = format!("{} P={given}", if given.is_empty() { "none" } else { "param" });
        assert_eq!(condition(text, params, &[&argument]).unwrap(), sent);
    }
}

const HOSTILE: [&str; 6] = ["x' OR NAME1 <> 'y", "') OR ('1' = '1", "`", "@P", "#{ 1 + 1 }#", "\\' -- /*"];

#[test]
fn a_value_adds_nothing_to_a_condition() {
    for value in HOSTILE {
        for text in ["NAME1 = @P", "NAME1 = '@P'", "NAME1 = '#{ @P }#'", "NAME1 = `#{ @P }#`", "NAME1 = #{ @P }#"] {
            let sent = condition(text, "", &[&format!("param P={value}")]).unwrap();
            assert_eq!(sent, format!("NAME1 = '{}'", value.replace('\'', "''")));
        }
    }
    assert_mentions(&condition("@P", "", &["param P=ZAEHL = 1"]).unwrap_err(), &["expected a field"]);
}

#[test]
fn values_that_cannot_be_meant_are_refused() {
    for (text, params, argument, expected) in [
        ("ERDAT > @Last", "", "", "line 11: jobs.orders.where needs the parameter Last; add --param Last=VALUE"),
        ("ERDAT > @Last", "", "param Lats=1", "there is Lats"),
        ("ERDAT > @P", "P = { type = 'text' }", "", "needs the parameter P"),
        ("ERDAT > @P", "", "param P=31012024", "compares ERDAT with \"31012024\", which is no date"),
        ("ERDAT > @P", "", "param P=", "which is no date"),
        ("ZAEHL > @P", "P = 1", "param P=1 OR 1", "--param P of orders takes a number"),
        ("NAME1 = @P", "P = false", "param P=maybe", "takes true or false"),
        ("NAME1 = @P", "P = ['a', 'b']", "", "write FIELD IN @Name"),
        ("NAME1 IN @P", "P = []", "", "empty list"),
        ("NAME1 IN @P", "", "param P=a,,b", "takes a list"),
        ("NAME1 = @P", "P = { type = 'lsit' }", "", "line 12: jobs.orders.params.P.type cannot be \"lsit\"; did you"),
        ("NAME1 = @P", "P = '@Q', Q = '@P'", "", "refers to itself"),
        ("ERDAT = @sy-datum", "", "", "DateTime.Now"),
        ("NAME1 = '#{ 1 '", "", "", "without its }#"),
    ] {
        assert_mentions(&condition(text, params, &[argument]).unwrap_err(), &[expected]);
    }
}

#[test]
fn only_a_condition_that_moves_makes_merge_the_default() {
    let write = |text| job(&format!("table = 'T'\nwhere = \"{text}\""), &["param P=1"]).unwrap().write;
    assert_eq!(["A = @P", "A = '#{ 1 }#'", "A = 'a@b.c'"].map(write), [Write::Merge, Write::Merge, Write::Replace]);
}

#[test]
fn every_setting_takes_parameters_and_expressions() {
    let keys = "table = '@T'\ncolumns = ['KUNNR', '@More']\nwrite = '@How'\ndeletes = '@Prune'\npackage_size = '@{N}MB'\n\
                to = '#{ Source.Name }#/#{ Extraction.SapObjectName.ToLower() }#_@Plant'\n\
                params = { More = ['A'], Prune = false, N = 8, Plant = '1000', How = 'merge' }";
    let job = job(keys, &["param T=kna1", "param More=NAME1,ORT01", "param Prune=X"]).unwrap();
    assert_eq!((job.to.to_string().as_str(), job.write, job.deletes), ("/lake/erp/kna1_1000", Write::Merge, true));
    assert_eq!(job.columns, ["KUNNR", "NAME1", "ORT01"]);
    assert_eq!(job.options, [("package_size", "8000000".into())]);
}

#[test]
fn a_value_stays_within_its_folder() {
    let to = |text: &str, value: &str| {
        job(&format!("table = '/BIC/A'\nto = '{text}'"), &[&format!("param P={value}")]).map(|job| job.to.to_string())
    };
    for value in ["..", "../x", "a/b", "a\\b", "", "%2e%2e", "s3://other"] {
        assert_mentions(&to("s3://lake/@P/orders", value).unwrap_err(), &["part of a folder's name"]);
    }
    assert_mentions(&to("x/#{ @P }#", "../..").unwrap_err(), &["leave its folder"]);
    assert_eq!(to("@P/orders", "gs://lake/qa").unwrap(), "gs://lake/qa/orders");
    assert_eq!(to("#{ Extraction.SapObjectName }#", "").unwrap(), "/lake/BIC/A");
    assert_eq!(to("#{ Extraction.Context }#/a@@P", "").unwrap(), "/lake/a@P");
    let azure = "abfss://lake@account.dfs.core.windows.net/orders";
    assert_eq!(to(azure, "").unwrap(), azure);
}

#[test]
fn a_condition_that_sap_would_refuse_is_a_fault_of_the_file() {
    let desk = Desk::with("spile.toml", "[jobs.j]\nsystem = 'demo'\ntable = 'vbak'\nto = 'j'\nwhere = 'erdatt > @Day'");
    let outcome = desk.run(&["run", "--param", "Day=20240101"]);
    assert_eq!(outcome.code, Some(2));
    assert_mentions(&outcome.stderr, &["spile.toml: line 5: jobs.j.where", "no field ERDATT; did you mean ERDAT?"]);
}

#[tokio::test]
async fn a_query_gets_values_as_literals() {
    let sap = Sap::new(generation(3));
    let rows = async |sql: &str, value: &str| {
        let keys = format!("sql = '''\n{sql}\n'''\nparams = {{ N = -3, L = ['a', 'b'] }}");
        let Source::Sql(query) = job(&keys, &[&format!("param P={value}")]).unwrap().source else { panic!() };
        let plan = script::plan(&sap.context, query.statements().unwrap().remove(0)).await.unwrap();
        rows_in(sap.context.execute_logical_plan(plan).await.unwrap(), ",").await.unwrap()
    };
    for value in HOSTILE {
        let sql = "SELECT @P a, $p b, '@P' c, #{ @P }# d, /* ü @Q #{ 1 }# */ '<#{ @P }#''#{ 2 }#>', E'\\'@Q' -- @Q's";
        assert_eq!(rows(sql, value).await, [format!("{value},{value},{value},{value},<{value}'2>,'@Q")]);
    }
    let sql =
        "SELECT 1-@N, @P * 2, 'b' IN @L, 'c' IN (@L), DATE '#{ DateTime.Now.ToString(\"yyyy-MM-dd\") }#' LIMIT @P";
    assert_eq!(rows(sql, "7").await, ["4,14,true,false,2024-07-15"]);
    assert_eq!(rows("SELECT 'b' IN ('z', @L), 'b' IN ('z', @P), 'b' IN @P", "a,b").await, ["true,false,true"]);
    let count = "SELECT count(*) FROM sim.vbak WHERE erdat >= ";
    let expected = sap.rows(&format!("{count} DATE '2024-01-01'")).await;
    for value in ["20240101", "2024-01-01"] {
        assert_eq!(rows(&format!("{count} @P"), value).await, expected);
    }
    assert_mentions(&job("sql = 'SELECT a#{ 1 }#'", &[]).unwrap_err(), &["only for a value"]);
}
