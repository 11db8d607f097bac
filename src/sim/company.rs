//! The invented business behind the demo tables. Every value is a pure function of a document's number.

use std::fmt::Write;

use chrono::{Datelike, Local, NaiveDate};

use super::Options;

/// Orders and postings are spread over this many days up to today.
const HISTORY_DAYS: usize = 4 * 365;
/// How many items five documents in a row have. Then the pattern repeats.
pub const ORDER_ITEMS: [usize; 5] = [3, 1, 2, 5, 4];
pub const POSTING_LINES: [usize; 5] = [2, 3, 2, 6, 2];
/// Company code, currency, and the percentage of all postings at which its own end.
const CODES: [(&str, &str, usize); 4] =
    [("1000", "EUR", 50), ("2000", "USD", 75), ("3000", "JPY", 90), ("4000", "KWD", 100)];
const USERS: [&str; 8] = ["AMEYER", "BATCH", "CDUBOIS", "JSMITH", "KTANAKA", "LROSSI", "MNOWAK", "RFC_EDI"];
const ACCOUNTS: [&str; 7] =
    ["0000400000", "0000113100", "0000140000", "0000160000", "0000191100", "0000300000", "0000800000"];
const NAMES: [&str; 16] = [
    "Alder",
    "Bergström",
    "Cobalt",
    "Dünenhof",
    "Elmwood",
    "Fjordline",
    "Granite",
    "Höllental",
    "Ironbark",
    "Juniper",
    "Kestrel",
    "Lumière",
    "Meridian",
    "Northgate",
    "O'Rourke",
    "Pinecrest",
];
const TRADES: [&str; 8] = ["Tools", "Foods", "Logistics", "Electric", "Marine", "Textiles", "Optics", "& Partner"];
const PRODUCTS: [&str; 8] = [
    "Pump housing",
    "Hex bolt M8",
    "Drive belt",
    "Kühlrippe",
    "Control valve",
    "Sensor 24 V",
    "Gasket set",
    "Steel bracket",
];

struct Country {
    key: &'static str,
    language: &'static str,
    currency: &'static str,
    company_code: &'static str,
    legal_form: &'static str,
    street: &'static str,
    cities: [&'static str; 3],
}

const fn country([key, language, currency, company_code, legal_form, street, a, b, c]: [&'static str; 9]) -> Country {
    Country { key, language, currency, company_code, legal_form, street, cities: [a, b, c] }
}

const COUNTRIES: [Country; 8] = [
    country(["DE", "D", "EUR", "1000", "GmbH", "Hauptstraße", "München", "Hamburg", "Köln"]),
    country(["US", "E", "USD", "2000", "Inc.", "Main Street", "Chicago", "Denver", "Boston"]),
    country(["DE", "D", "EUR", "1000", "AG", "Lindenweg", "Berlin", "Düsseldorf", "Leipzig"]),
    country(["JP", "J", "JPY", "3000", "株式会社", "Sakura-dori", "東京", "大阪", "名古屋"]),
    country(["FR", "F", "EUR", "1000", "SARL", "Rue de l'Église", "Paris", "Lyon", "Orléans"]),
    country(["KW", "E", "KWD", "4000", "W.L.L.", "Gulf Road", "Kuwait City", "Hawalli", "Salmiya"]),
    country(["GB", "E", "GBP", "1000", "Ltd", "High Street", "London", "Leeds", "Bristol"]),
    country(["US", "E", "USD", "2000", "LLC", "Oak Avenue", "Austin", "Seattle", "San José"]),
];

/// A random-looking number that depends only on its arguments.
pub fn mix(number: usize, salt: usize) -> usize {
    let mixed = (number as u64 ^ (salt as u64).rotate_left(32)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 33) as usize
}

/// A document, customer or material, and a line in it. Both count from 0.
#[derive(Clone, Copy)]
pub struct Item {
    pub document: usize,
    pub line: usize,
}

impl Item {
    fn random(self, salt: usize) -> usize {
        mix(8 * self.document + self.line, salt)
    }

    fn quantity(self) -> usize {
        [1, 1, 2, 4, 5, 10, 12, 25][self.random(1) % 8]
    }

    /// The time of day as `HHMMSS`, during office hours.
    fn time(self) -> usize {
        let second = 7 * 3600 + mix(self.document, 2) % (11 * 3600);
        second / 3600 * 10_000 + second / 60 % 60 * 100 + second % 60
    }

    fn is_foreign(self) -> bool {
        mix(self.document, 3) % 100 < 16
    }

    /// A fifth of the postings debit a customer.
    fn is_customer_line(self) -> bool {
        self.line == 0 && mix(self.document, 27).is_multiple_of(5)
    }

    /// In hundredths. The first line is a debit that balances the others.
    fn posted(self) -> usize {
        match self.line {
            0 => (1..POSTING_LINES[self.document % 5]).map(|line| Self { line, ..self }.posted()).sum(),
            _ => 5 * (20 + self.random(4) % 2000) * [1, 1, 10, 100][self.random(5) % 4],
        }
    }

    fn posted_in_document_currency(self) -> usize {
        if self.is_foreign() { self.posted() / 5 * 4 } else { self.posted() }
    }

    fn sign(self) -> &'static str {
        if self.line == 0 { "" } else { "-" }
    }
}

#[derive(Clone, Copy)]
pub struct Company {
    pub orders: usize,
    skewed: bool,
    /// Days since the year 1.
    today: usize,
}

impl Company {
    pub fn new(options: &Options) -> Self {
        let today = Local::now().num_days_from_ce() as usize;
        Self { orders: options.scale as usize, skewed: options.skewed_keys, today }
    }

    pub fn customers(&self) -> usize {
        (self.orders / 10).max(20)
    }

    pub fn materials(&self) -> usize {
        (self.orders / 4).max(20)
    }

    /// The key of the `index`th of `count` things, from a number range that starts at `first`.
    fn number(&self, first: usize, index: usize, count: usize) -> usize {
        match index * 100 / count.max(1) {
            _ if !self.skewed => first + index,
            0..2 => first + index,
            2..10 => 200_000_000 + 397 * index,
            10..90 => 4_500_000_000 + index,
            _ => 8_000_000_000 + 13 * index,
        }
    }

    fn day(&self, index: usize, count: usize) -> usize {
        self.today - HISTORY_DAYS * count.saturating_sub(index + 1) / count.max(1)
    }

    fn order_day(&self, item: Item) -> usize {
        self.day(item.document, self.orders)
    }

    fn master_day(&self, item: Item) -> usize {
        self.today - HISTORY_DAYS - item.random(6) % 3000
    }

    /// A day up to `days` after `day`, but not after today.
    fn later(&self, day: usize, days: usize, item: Item) -> usize {
        (day + mix(item.document, 7) % days).min(self.today)
    }

    /// Some customers order far more than others.
    fn customer(&self, item: Item) -> usize {
        (mix(item.document, 8) % self.customers()).min(mix(item.document, 9) % self.customers())
    }

    fn material(&self, item: Item) -> usize {
        item.random(10) % self.materials()
    }

    fn price(&self, item: Item) -> usize {
        250 + mix(self.material(item), 11) % 9000 * 10
    }

    fn order_value(&self, item: Item) -> usize {
        let items = (0..ORDER_ITEMS[item.document % 5]).map(|line| Item { line, ..item });
        items.map(|item| self.price(item) * item.quantity()).sum()
    }

    /// A posting's place in [`CODES`], its place among that company code's postings, and their number.
    fn posting(&self, item: Item) -> (usize, usize, usize) {
        let (mut code, mut start) = (0, 0);
        loop {
            let end = self.orders * CODES[code].2 / 100;
            if item.document < end || code + 1 == CODES.len() {
                return (code, item.document - start, end - start);
            }
            (code, start) = (code + 1, end);
        }
    }

    fn posting_day(&self, item: Item) -> usize {
        let (_, index, count) = self.posting(item);
        self.day(index, count)
    }
}

fn country_of(customer: usize) -> &'static Country {
    &COUNTRIES[customer % COUNTRIES.len()]
}

/// A day as the number `YYYYMMDD`.
fn date(day: usize) -> usize {
    let date = NaiveDate::from_num_days_from_ce_opt(day as i32).unwrap_or_default();
    date.year() as usize * 10_000 + (date.month() * 100 + date.day()) as usize
}

fn digits(out: &mut String, width: usize, number: usize) {
    _ = write!(out, "{number:0width$}");
}

fn amount(out: &mut String, sign: &str, hundredths: usize) {
    _ = write!(out, "{sign}{}.{:02}", hundredths / 100, hundredths % 100);
}

/// The formula that `data/values.txt` calls `$name`.
pub fn formula(name: &str) -> Option<fn(&Company, Item, &mut String)> {
    Some(match name {
        "serial" => |_, i, out| digits(out, 10, 500_000 + i.document),
        "time" => |_, i, out| digits(out, 6, i.time()),
        "user" => |_, i, out| out.push_str(USERS[mix(i.document, 12) % USERS.len()]),
        "reference" => |_, i, out| _ = write!(out, "PO-{}", 10_000 + i.random(13) % 90_000),
        "quantity" => |_, i, out| _ = write!(out, "{}.{}00", i.random(14) % 90, 1 + i.random(15) % 9),

        "customer" => |c, i, out| digits(out, 10, c.number(1000, i.document, c.customers())),
        "material" => |c, i, out| digits(out, 18, c.number(100_000, i.document, c.materials())),
        "master_date" => |c, i, out| digits(out, 8, date(c.master_day(i))),
        "master_changed" => |c, i, out| digits(out, 8, date(c.today - i.random(16) % HISTORY_DAYS)),
        "country" => |_, i, out| out.push_str(country_of(i.document).key),
        "language" => |_, i, out| out.push_str(country_of(i.document).language),
        "currency" => |_, i, out| out.push_str(country_of(i.document).currency),
        "city" => |_, i, out| out.push_str(country_of(i.document).cities[i.random(17) % 3]),
        "street" => |_, i, out| _ = write!(out, "{} {}", country_of(i.document).street, 1 + i.random(18) % 180),
        "postal_code" => |_, i, out| digits(out, 5, i.random(19) % 100_000),
        "telephone" => |_, i, out| _ = write!(out, "555-01{:02}", i.random(20) % 100),
        "name" => |_, i, out| {
            let (name, trade) = (NAMES[i.random(21) % NAMES.len()], TRADES[i.random(22) % TRADES.len()]);
            out.extend([name, " ", trade, " ", country_of(i.document).legal_form]);
        },

        "order" => |c, i, out| digits(out, 10, c.number(10_000, i.document, c.orders)),
        "order_date" => |c, i, out| digits(out, 8, date(c.order_day(i))),
        "order_changed" => |c, i, out| digits(out, 8, date(c.later(c.order_day(i), 40, i))),
        "order_timestamp" => |c, i, out| {
            _ = write!(out, "{}{:06}.{:06}0", date(c.later(c.order_day(i), 40, i)), i.time(), i.random(23) % 1_000_000);
        },
        "delivery_date" => |c, i, out| digits(out, 8, date(c.order_day(i) + 3 + i.random(24) % 25)),
        "order_customer" => |c, i, out| digits(out, 10, c.number(1000, c.customer(i), c.customers())),
        "order_currency" => |c, i, out| out.push_str(country_of(c.customer(i)).currency),
        "order_company" => |c, i, out| out.push_str(country_of(c.customer(i)).company_code),
        "order_value" => |c, i, out| amount(out, "", c.order_value(i)),
        "item" => |_, i, out| digits(out, 6, 10 * (i.line + 1)),
        "item_material" => |c, i, out| digits(out, 18, c.number(100_000, c.material(i), c.materials())),
        "item_text" => |c, i, out| out.push_str(PRODUCTS[c.material(i) % PRODUCTS.len()]),
        "item_quantity" => |_, i, out| _ = write!(out, "{}.000", i.quantity()),
        "item_price" => |c, i, out| amount(out, "", c.price(i)),
        "item_value" => |c, i, out| amount(out, "", c.price(i) * i.quantity()),

        "company" => |c, i, out| out.push_str(CODES[c.posting(i).0].0),
        "document" => |c, i, out| digits(out, 10, c.number(100_000_000, c.posting(i).1, c.posting(i).2)),
        "document_type" => {
            |_, i, out| out.push_str(["SA", "KR", "RE", "WE", "DR", "RV", "KZ", "DZ"][mix(i.document, 25) % 8])
        }
        "posting_date" => |c, i, out| digits(out, 8, date(c.posting_day(i))),
        "posting_timestamp" => |c, i, out| digits(out, 14, date(c.posting_day(i)) * 1_000_000 + i.time()),
        "year" => |c, i, out| digits(out, 4, date(c.posting_day(i)) / 10_000),
        "month" => |c, i, out| digits(out, 2, date(c.posting_day(i)) / 100 % 100),
        "period" => |c, i, out| digits(out, 3, date(c.posting_day(i)) / 100 % 100),
        "later_date" => |c, i, out| digits(out, 8, date(c.later(c.posting_day(i), 60, i))),
        "later_year" => |c, i, out| digits(out, 4, date(c.later(c.posting_day(i), 60, i)) / 10_000),
        "local_currency" => |c, i, out| out.push_str(CODES[c.posting(i).0].1),
        "document_currency" => |c, i, out| out.push_str(if i.is_foreign() { "CHF" } else { CODES[c.posting(i).0].1 }),
        "rate" => |_, i, out| out.push_str(if i.is_foreign() { "1.25000" } else { "0.00000" }),
        "line" => |_, i, out| digits(out, 3, i.line + 1),
        "long_line" => |_, i, out| digits(out, 6, i.line + 1),
        "side" => |_, i, out| out.push_str(if i.line == 0 { "S" } else { "H" }),
        "posting_key" => |_, i, out| out.push_str(if i.line == 0 { "40" } else { "50" }),
        "account" => |_, i, out| out.push_str(ACCOUNTS[(i.document + 3 * i.line) % ACCOUNTS.len()]),
        "account_type" => |_, i, out| {
            out.push_str(if i.is_customer_line() { "D" } else { ["S", "S", "S", "K"][i.random(28) % 4] });
        },
        "line_customer" => |c, i, out| {
            if i.is_customer_line() {
                digits(out, 10, c.number(1000, c.customer(i), c.customers()));
            }
        },
        "supplier" => |_, i, out| digits(out, 10, 100_000 + mix(i.document, 26) % 106),
        "purchase_order" => |_, i, out| digits(out, 10, 4_500_000_000 + i.document / 3),
        "local_amount" => |_, i, out| amount(out, "", i.posted()),
        "document_amount" => |_, i, out| amount(out, "", i.posted_in_document_currency()),
        "signed_local_amount" => |_, i, out| amount(out, i.sign(), i.posted()),
        "signed_document_amount" => |_, i, out| amount(out, i.sign(), i.posted_in_document_currency()),
        _ => return None,
    })
}
