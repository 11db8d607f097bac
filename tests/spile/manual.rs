//! The commands, queries and jobs that the manual shows, with the simulator as the system `erp`.

use std::fs;
use std::path::Path;
use std::process::Command;

use spile::sim::{Options, Simulator};

use crate::desk::Desk;

/// Commands that build or install, wait for Ctrl-C, or need a real system or cloud. Other tests cover them.
const NOT_RUN: [&str; 5] = ["cargo ", "pip ", "spile sim ", "export ", "abfss://"];

/// The language and text of each fenced block. A bucket becomes a local folder.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap().replace("s3://", "bucket/");
    let fenced = text.split("\n```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap()).map(|(language, code)| (language.into(), code.into())).collect()
}

/// Goes through a page as its reader would, and returns how many of its examples were tried.
fn follow(page: &Path) -> usize {
    let sim = Simulator::start(Options { scale: 60, ..Options::default() }).unwrap();
    let system = sim.config_toml().replace("systems.sim", "systems.erp");
    let (desk, mut tried) = (Desk::with("spile.toml", &system), 0);
    let file = |name: &str| desk.0.path().join(name);
    fs::write(file("customers.csv"), "kunnr,segment\n1000,A\n").unwrap();
    fs::write(file("customers.txt"), "1000;12.50\n").unwrap();
    fs::create_dir_all(file("data/jobs")).unwrap();
    for example in fs::read_dir("data/jobs").unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        fs::copy(&example, desk.0.path().join(&example)).unwrap();
    }
    for (language, code) in blocks(page) {
        match language.as_str() {
            "toml" if code.contains("[jobs.") && !code.contains("[systems.") => {
                fs::write(file("spile.toml"), format!("{system}\n{code}")).unwrap();
                desk.stdout(&["status"]);
            }
            "toml" => drop(code.parse::<toml::Table>().unwrap()),
            "sql" => drop(desk.stdout(&["sql", &code])),
            "sh" if !NOT_RUN.iter().any(|part| code.contains(part)) => {
                let script = format!("spile() {{ \"$SPILE\" \"$@\"; }}\n{code}");
                let mut shell = Command::new("sh");
                shell.args(["-ec", &script]).env("SPILE", env!("CARGO_BIN_EXE_spile")).current_dir(&desk.0);
                let output = shell.output().unwrap();
                assert!(output.status.success(), "{page:?}: {code}\n{}", String::from_utf8_lossy(&output.stderr));
            }
            _ => continue,
        }
        tried += 1;
    }
    tried
}

fn pages() -> Vec<std::path::PathBuf> {
    let docs = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    docs.chain(["README.md".into()]).filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

#[test]
#[cfg(unix)]
fn the_examples_work_as_printed() {
    let tried: usize = pages().iter().map(|page| follow(page)).sum();
    assert!(tried > 30, "{tried}");
}

#[test]
fn every_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{page:?}: {}", &found[0]);
            if let Some(anchor) = found.get(2) {
                let slug = |title: &str| title.to_lowercase().replace(' ', "-").replace(['`', ',', '\'', '.'], "");
                let text = fs::read_to_string(target).unwrap();
                let mut titles = text.lines().filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1));
                assert!(titles.any(|title| slug(title) == anchor.as_str()), "{page:?}: {}", &found[0]);
            }
        }
    }
}
