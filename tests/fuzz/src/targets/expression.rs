//! The expressions of `#{ … }#`.

use chrono::{DateTime, FixedOffset};
use spile::job::expression::{Context, Fault, Value, evaluate};

struct Night;

impl Context for Night {
    fn now(&self) -> Result<DateTime<FixedOffset>, Fault> {
        Ok("2024-07-15T00:30:45.123+02:00".parse().unwrap())
    }

    fn parameter(&self, name: &str) -> Result<Value, Fault> {
        Ok(match name {
            "L" => Value::List(vec![Value::Text("ä😀".into()), Value::Whole(2)]),
            "Min" => Value::Whole(i64::MIN),
            "Max" => Value::Whole(i64::MAX),
            _ => Value::Real(1e308),
        })
    }

    fn variable(&self, path: &[String]) -> Result<String, Fault> {
        Ok(path.concat())
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        r#"DateTime.Now.AddDays(-1).AddMonths(2).AddYears(3).AddHours(1.5).ToString("ddd d MMM yyyy, h:mm:ss.fff tt zzz")"#,
        r#"(DateTime.Today - DateTime.ParseExact("01.07.2024", "dd.MM.yyyy", null)).Days"#,
        r#"(new DateTime(2024, 3, 31) - TimeSpan.FromDays(9999)).ToUniversalTime().Date.ToString("s")"#,
        r#"DateTime.Now.DayOfWeek == DayOfWeek.Monday ? DateTime.DaysInMonth(2023, 2) : DateTime.MinValue.Year"#,
        r#"String.Format("{0:yyyy}{{{1:00.0}}}", DateTime.UtcNow, 7) + String.Join("+", @L) + 7.ToString("D3")"#,
        r#""größe".ToUpper().Substring(1, 2).PadLeft(4, '0').Insert(1, "ß").Remove(0, 1) + "a,b".Split(',')[1]"#,
        r#""/BIO/T".TrimStart("/".ToCharArray()).Replace('/', '_').IndexOf("T") + @L[0].Length"#,
        r#"Convert.ToInt32(2.5) + (int)-1.9 + Math.Max(int.Parse("10"), 2) * Math.Abs(-1) % 7 + Math.Round(2.55, 1)"#,
        r#"iif(!(@Min < @Max && @Huge >= 1) || string.IsNullOrEmpty(""), (char)65, 1 / 0)"#,
        r#"Extraction.Fields["F"].Selections[0].Value + Source.Name"#,
    ];
    seeds.map(Vec::from).into()
}

pub fn body(input: &[u8]) -> bool {
    evaluate(&String::from_utf8_lossy(input), &Night).inspect(|text| assert!(text.len() <= 65_536)).is_ok()
}
