//! `$metadata`, pages in JSON and Atom, catalogs and error documents.
//!
//! An input that is a model reads the pages here. Any other is read as a page of the model here.

use std::sync::LazyLock;

use spile::abap::{Edm, Property};
use spile::decode::{PageSpec, decode_page, peek_next_link};
use spile::odata::{CatalogPage, EntitySet, Metadata, Refusal, Version, function_result};

use super::{assert_valid, options};

/// Each property with its type, and a value in V2's JSON and as V4 and Atom write it.
const PROPERTIES: [(&str, &str, &str, &str); 13] = [
    ("Id", r#""Edm.String" MaxLength="10""#, r#""a\"\u00e4\ud83d\ude00""#, r#""4711""#),
    ("Item", r#""Edm.String" MaxLength="6" sap:display-format="NonNegative""#, r#""10""#, r#""000010""#),
    ("Guid", r#""Edm.Guid""#, "null", r#""005056a5-09b1-1ee1-8bd9-a9d2e1c40e0b""#),
    ("Flag", r#""Edm.Boolean""#, "true", "false"),
    ("Small", r#""Edm.Byte""#, "255", "0"),
    ("Large", r#""Edm.Int64""#, r#""-9223372036854775808""#, "12"),
    ("Amount", r#""Edm.Decimal" Precision="16" Scale="3""#, r#""-12.500""#, "1.25e2"),
    ("Rate", r#""Edm.Decimal" Scale="floating""#, r#""1.5E-3""#, "0.25"),
    ("Real", r#""Edm.Double""#, r#""1.5E3""#, r#""INF""#),
    ("Day", r#""Edm.DateTime" sap:display-format="Date""#, r#""\/Date(1709164800000)\/""#, r#""9999-12-31""#),
    ("Time", r#""Edm.Time""#, r#""PT23H59M59S""#, r#""12:00:00""#),
    ("Moment", r#""Edm.DateTimeOffset""#, r#""\/Date(-1000+0060)\/""#, r#""2024-02-29T23:59:59.1234567+01:00""#),
    ("Raw", r#""Edm.Binary""#, r#""3q2+7w==""#, r#""AAEC""#),
];

static SET: LazyLock<EntitySet> = LazyLock::new(|| Metadata::parse(model().as_bytes()).unwrap().sets.remove(0));
static PAGES: LazyLock<[String; 3]> = LazyLock::new(pages);

fn model() -> String {
    let properties =
        String::from_iter(PROPERTIES.map(|(name, kind, ..)| format!(r#"<Property Name="{name}" Type={kind}/>"#)));
    format!(
        r#"<edmx:Edmx Version="1.0"><edmx:DataServices><Schema Namespace="NS" Alias="A">
<ComplexType Name="Place"><Property Name="City" Type="Edm.String"/><Property Name="Since" Type="Edm.Date"/></ComplexType>
<EntityType Name="Base"><Key><PropertyRef Name="Id"/></Key>{properties}</EntityType>
<EntityType Name="T" BaseType="A.Base"><Property Name="Home" Type="NS.Place"/><Property Name="Tags" Type="Collection(Edm.String)"/></EntityType>
<EntityContainer Name="C"><EntitySet Name="S" EntityType="NS.T" sap:maxpagesize="5"/><FunctionImport Name="F"/></EntityContainer>
<Annotations Target="A.C/S"><Annotation Term="Capabilities.FilterRestrictions"><Record><PropertyValue Property="RequiredProperties">
<Collection><PropertyPath>Id</PropertyPath></Collection></PropertyValue></Record></Annotation></Annotations>
</Schema></edmx:DataServices></edmx:Edmx>"#
    )
}

fn pages() -> [String; 3] {
    let v2 = PROPERTIES.map(|(name, _, value, _)| format!(r#""{name}":{value}"#)).join(",");
    let v2 = format!(r#"{{"__metadata":{{"uri":"S('a')"}},{v2},"Home":{{"City":"Köln","Since":null}},"Tags":[]}}"#);
    let v4 = PROPERTIES.map(|(name, .., value)| format!(r#""{name}": {value}"#)).join(", ");
    let atom = PROPERTIES.map(|(name, .., value)| format!("<d:{name}>{}</d:{name}>", value.trim_matches('"'))).concat();
    [
        format!(r#"{{"d":{{"results":[{v2},{v2}],"__next":"S?$skiptoken=2","__delta":"S?!deltatoken='D'"}}}}"#),
        format!(
            r#"{{"value": [{{{v4}, "Home": null, "Tags": ["a", {{"b": 1}}]}}, {{"@removed": {{}}, "@id": "S(Id='a''b')"}}],
"@odata.nextLink": "S?$skip=2"}}"#
        ),
        format!(
            r#"<feed xml:base="/s/"><entry><content><m:properties>{atom}<d:Home><d:City>a&amp;<![CDATA[b]]></d:City>
<d:Since m:null="true"/></d:Home></m:properties></content></entry><at:deleted-entry ref="S('b')"/><link rel="next" href="S?a=1&amp;b"/></feed>"#
        ),
    ]
}

pub fn seeds() -> Vec<Vec<u8>> {
    let errors = [
        r#"{"error":{"code":"SY/530","message":{"value":"No"},"innererror":{"errordetails":[{"code":"A","message":"B"}]}}}"#,
        "<error><code>SY/530</code><message>No</message><innererror><transactionid>1</transactionid></innererror></error>",
    ];
    pages().into_iter().chain([model()]).chain(errors.map(String::from)).map(Vec::from).collect()
}

pub fn body(input: &[u8]) -> bool {
    if memchr::memmem::find(input, b"Edmx").is_some() {
        let Ok(metadata) = Metadata::parse(input) else { return false };
        for set in metadata.sets.iter().take(2) {
            assert!(set.page_rows(1 << 20) > 0);
            page(set, PAGES[input.len() % PAGES.len()].as_bytes());
        }
        return true;
    }
    let refusal = memchr::memmem::find(input, b"error").map(|_| Refusal::new(400, input));
    if input.len() < 200 {
        function_result(input).ok();
        CatalogPage::parse(input, Version::V2).ok();
    }
    peek_next_link(input);
    page(&SET, input) || refusal.is_some_and(|refusal| !refusal.code.is_empty())
}

fn page(set: &EntitySet, body: &[u8]) -> bool {
    let (properties, options) = (&set.properties[..], &options(body.len() as u8));
    let columns = &Vec::from_iter(0..properties.len());
    let stored =
        &Vec::from_iter(columns.iter().copied().filter(|&it| matches!(properties[it].edm, Edm::Date | Edm::Time)));
    let Ok(page) = decode_page(&mut body.to_vec(), PageSpec { properties, columns, stored, options }) else {
        return false;
    };
    let shown = Property::arrow_fields(properties, options, &[]);
    let fields = Vec::from_iter(shown.into_iter().chain(stored.iter().map(|&it| properties[it].field.stored_field())));
    assert_eq!(page.columns.len(), fields.len());
    page.columns.iter().zip(fields).for_each(|(column, field)| assert_valid(column, field.data_type(), page.rows));
    assert!(page.deleted.iter().all(|&row| row < page.rows));
    true
}
