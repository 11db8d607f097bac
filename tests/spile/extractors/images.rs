use spile::source::images::Effect::{self, Add, Delete, Skip, Upsert};
use spile::source::images::Images;

use super::batch;

const BY_RECORD_MODE: [&str; 6] = ["rocancel", "N", "X", "", "R", "D"];
const BY_QUEUE: [&str; 6] = ["odq_changemode,odq_entitycntr", ",0", "C,1", "U,-1", "U,1", "D,-1"];

fn effects(delta_type: Option<&str>, lines: &[&str]) -> Result<Vec<Effect>, String> {
    let (rows, delta_type) = (batch(lines), delta_type.map(|code| code.parse().unwrap()));
    Images::new("SOURCE", &rows.schema(), delta_type, None).effects(&rows).map_err(|error| error.to_string())
}

#[test]
fn each_image_has_the_effect_of_its_delta_type() {
    assert_eq!(effects(Some("abr"), &BY_RECORD_MODE).unwrap(), [Upsert, Skip, Upsert, Delete, Delete]);
    assert_eq!(effects(Some("ADDD"), &BY_RECORD_MODE).unwrap(), [Add, Add, Add, Add, Delete]);
    assert_eq!(effects(Some("ADD"), &["recordmode", "A", "R"]).unwrap(), [Add, Add]);
    assert_eq!(effects(None, &BY_QUEUE).unwrap(), [Upsert, Upsert, Skip, Upsert, Delete]);
    assert_eq!(effects(Some("CUBE"), &BY_QUEUE).unwrap(), [Add; 5]);
    assert_eq!(effects(Some("ADDD"), &BY_QUEUE).unwrap(), [Add, Add, Add, Add, Delete]);
}

#[test]
fn a_cancelled_document_is_no_before_image_in_a_source_of_after_images() {
    assert_eq!(effects(Some("AIE"), &["rocancel", "", "X"]).unwrap(), [Upsert, Upsert]);
}

#[test]
fn a_deletion_in_the_queue_counts_when_the_record_mode_is_blank() {
    assert_eq!(effects(Some("AIMD"), &["rocancel,odq_changemode", ",U", ",D"]).unwrap(), [Upsert, Delete]);
}

#[test]
fn marks_that_are_unknown_or_contradict_the_delta_type_are_refused() {
    for (delta_type, lines, problem) in [
        (Some("ABR"), ["rocancel", "Y"], "no known change image"),
        (Some("ABR"), ["odq_changemode", "Z"], "no known change image"),
        (Some("ABR"), ["rocancel", "A"], "additive image"),
        (None, ["odq_changemode,odq_entitycntr", "U,0"], "additive image"),
        (None, ["rocancel", "X"], "or a cancelled document"),
        (Some("AIE"), ["odq_changemode,odq_entitycntr", "U,-1"], "is a before image"),
    ] {
        let error = effects(delta_type, &lines).unwrap_err();
        assert!(error.contains(problem) && error.contains("set delta_type"), "{error}");
    }
}

#[test]
fn a_record_mode_or_a_key_figure_needs_the_delta_type() {
    let check = |lines: &[&str], delta_type: Option<&str>, figures: &[String]| {
        let images = Images::new("SOURCE", &batch(lines).schema(), delta_type.map(|code| code.parse().unwrap()), None);
        images.check_unambiguous(figures).map_err(|error| error.to_string())
    };
    assert!(check(&BY_RECORD_MODE, None, &[]).unwrap_err().contains("ROCANCEL"));
    assert!(check(&BY_QUEUE, None, &["netwr".into()]).unwrap_err().contains("NETWR"));
    assert_eq!(check(&BY_QUEUE, None, &[]), Ok(()));
    assert_eq!(check(&BY_RECORD_MODE, Some("ABR"), &["netwr".into()]), Ok(()));
}
