//! `#{ … }#`. The clock stands at 00:30:45 on Monday, 15 July 2024, in Berlin.

use spile::job::settings::Source;

use super::job;
use crate::sap::assert_mentions;

fn evaluate(code: &str, arguments: &[&str]) -> Result<String, String> {
    let keys = format!("sql = '''SELECT '#{{ {code} }}#' '''\nparams = {{ Days = 3, Plants = ['1', '2'] }}");
    let Source::Sql(query) = job(&keys, arguments)?.source else { panic!() };
    let sql = query.statements().unwrap()[0].to_string();
    Ok(sql["SELECT '".len()..sql.len() - 1].into())
}

#[test]
fn expressions_give_what_c_sharp_gives() {
    for (code, expected) in [
        (r#"DateTime.Now.ToString("yyyyMMdd")"#, "20240715"),
        (r#"DateTime.Now.AddDays(-1).ToString("yyyyMMdd")"#, "20240714"),
        (r#"DateTime.Now.AddYears(-5).ToString("yyyyMMdd")"#, "20190715"),
        (r#"String.Concat(DateTime.Now.Year.ToString(), "0101")"#, "20240101"),
        (r#"string.Concat(DateTime.Now.ToString("yyyy"), "0101")"#, "20240101"),
        (r#"String.Concat(DateTime.Now.ToString("yyyyMMdd").Substring(0,4), "0101")"#, "20240101"),
        (r#"iif(DateTime.Now.Month==7, "July","Unknown")"#, "July"),
        (r#""/BIO/TMATERIAL".TrimStart("/".ToCharArray())"#, "BIO/TMATERIAL"),
        (r#""/BIO/TMATERIAL".Replace('/', '_')"#, "_BIO_TMATERIAL"),
        (r#"Extraction.ExtractionName + iif(string.IsNullOrEmpty(Extraction.Context), string.Empty, "/")"#, "orders"),
        (r#"DateTime.UtcNow.ToString("yyyy-MM-dd HH:mm:ss.fff")"#, "2024-07-14 22:30:45.123"),
        (r#"DateTime.Now.ToString("ddd d MMM yy, h:mm tt zzz \\d")"#, "Mon 15 Jul 24, 12:30 AM +02:00 d"),
        (r#"DateTime.Today.AddDays(-(int)DateTime.Now.DayOfWeek).ToString("s")"#, "2024-07-14T00:00:00"),
        (r#"new DateTime(2024, 3, 31).AddMonths(-1).ToString('yyyyMMdd')"#, "20240229"),
        (r#"(DateTime.Today - DateTime.ParseExact("01.07.2024", "dd.MM.yyyy", null)).Days"#, "14"),
        (r#"(System.DateTime.Now - TimeSpan.FromHours(1.5)).ToString("ddHHmm")"#, "142300"),
        (r#"DateTime.Now.DayOfWeek == DayOfWeek.Monday ? DateTime.DaysInMonth(2023, 2) : 1 / 0"#, "28"),
        (r#"DateTime.Now.Year + DateTime.Now.Month.ToString("D3")"#, "2024007"),
        (r#"String.Format("{0:yyyy}{{{1:00}}}", DateTime.Now, 7)"#, "2024{07}"),
        (r#"DateTime.Now.AddDays(-@Days).Day + String.Join("+", @Plants)"#, "121+2"),
        (r#"1 + 2 * 3 - 7 / 2 % 2 - 1 + "a" + 1 + 2"#, "5a12"),
        ("Convert.ToInt32(2.5) + Convert.ToInt32(3.5) + (int)-1.9 + Math.Max(int.Parse(\"10\"), 2)", "15"),
        ("!(1 < 2 && 2 <= 1) || 1 / 0 == 0", "True"),
        (r#""größe".ToUpper().Substring(1, 2).PadLeft(4, '0') + "a,b".Split(',')[1] + "}#".Length"#, "00RÖb2"),
        ("Extraction.Type.Length + Extraction.Timestamp", "32024-07-15_00-30-45"),
    ] {
        assert_eq!(evaluate(code, &[]).as_deref(), Ok(expected), "{code}");
    }
}

#[test]
fn the_clock_shows_the_time_of_the_jobs_zone() {
    for (zone, expected) in [("utc", "14 22:30"), ("America/New_York", "14 18:30"), ("+05:30", "15 04:00")] {
        let time = evaluate(r#"DateTime.Now.ToString("dd HH:mm")"#, &[&format!("set timezone={zone}")]);
        assert_eq!(time.unwrap(), expected);
    }
}

#[test]
fn a_selections_values_are_variables() {
    let to = |code: &str| {
        let keys = format!(
            "odata = {{ service = 'S', entity_set = 'Orders' }}\nto = '#{{ {code} }}#'\n\
             selections = [{{ field = 'Org', low = 1, high = 9 }}, {{ field = 'Org', low = '@P' }}]"
        );
        job(&keys, &["param P=1000"]).map(|job| job.to.to_string())
    };
    assert_eq!(to(r#"Extraction.Fields["ORG"].Selections[0].Value.Substring(0, 2)"#).unwrap(), "/lake/10");
    assert_eq!(to(r#"Extraction.Fields["Org"].RangeSelections[0].UpperValue"#).unwrap(), "/lake/9");
    assert_eq!(to("Extraction.SapObjectName + Odp.UpdateMode").unwrap(), "/lake/OrdersFull");
    let absent = to(r#"Extraction.Fields["Org"].Selections[1].Value"#).unwrap_err();
    assert_mentions(&absent, &["selections has no single value [1] for ORG"]);
}

#[test]
fn faults_and_excess_are_refused_by_name() {
    let doubling = format!("\"aa\"{}", ".Replace(\"a\", \"aaaaaaaa\")".repeat(20));
    for (code, expected) in [
        (
            "DateTime.Now.AddDay(1)",
            "line 10: jobs.orders.sql has a fault in #{ DateTime.Now.AddDay(1) }#: DateTime has",
        ),
        ("DateTime.Now.AddDay(1)", "did you mean AddDays?"),
        ("DateTime.Now", "a date needs a format"),
        (r#"DateTime.Now.ToString("YYYYMMDD")"#, "lower case"),
        (r#"DateTime.Now.ToString("yyyymmdd")"#, "write MM for the month"),
        ("DateTime.Now.AddYears(8000)", "outside the years"),
        ("DateTime.Now.AddDays(9223372036854775807)", "outside the years"),
        ("Extraction.SapObject", "did you mean Extraction.SapObjectName?"),
        (r#"System.IO.File.ReadAllText("x")"#, "there is no IO"),
        (r#"Environment.GetEnvironmentVariable("HOME")"#, "there is no Environment"),
        (r#""abc".Substring(2, 2)"#, "reaches outside"),
        ("9223372036854775807 + 1", "too large"),
        ("iif(1, 2, 3)", "no condition"),
        ("1 +", "expected a value"),
        (r#""".PadLeft(2000000000)"#, "grows past"),
        (&doubling, "grows past"),
        (&"(".repeat(2_000), "more than 64 deep"),
        (&"-".repeat(2_000), "more than 64 deep"),
        (&"1+".repeat(2_000), "more than 64 deep"),
        (&"1".repeat(5_000), "longer than 4096"),
    ] {
        assert_mentions(&evaluate(code, &[]).unwrap_err(), &[expected]);
    }
}

#[test]
fn no_jumble_of_words_panics() {
    let words = Vec::from_iter(
        "DateTime.Now DateTime.MinValue \"äb\" 'c' 1 -1 0 2.5 9223372036854775807 null @Plants TimeSpan.FromDays(9999999) \
         Extraction Extraction.Fields true"
            .split(' '),
    );
    let forms = Vec::from_iter(
        "A+B A-B A/B A%B A<B -A A[B] (int)A (char)A A.Substring(B) A.Remove(B,B) A.AddMonths(B) A.AddDays(B) \
         A.ToString(B) A.PadLeft(B) A.Split(B) A.Date Math.Abs(A) Math.Round(A,B) A.ToUniversalTime() A?B:B A.Insert(B,B)"
            .split(' '),
    );
    let mut random = fastrand::Rng::with_seed(4);
    let mut answered = 0;
    for _ in 0..3_000 {
        let mut code = words[random.usize(..words.len())].to_owned();
        for _ in 0..random.usize(1..3) {
            let (form, other) = (forms[random.usize(..forms.len())], words[random.usize(..words.len())]);
            code = form
                .replace("Add", "add")
                .replace("Abs", "abs")
                .replace('B', "§")
                .replace('A', &code)
                .replace('§', other);
        }
        answered += usize::from(evaluate(&code, &[]).is_ok());
    }
    assert!(answered > 100, "{answered}");
}
