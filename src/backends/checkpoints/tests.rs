use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Instant;

use super::*;

struct Place {
    _folder: tempfile::TempDir,
    dirs: Dirs,
    turns: Turns,
}

type Picture = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Place {
    fn new(script: &str) -> Self {
        Self::with(Settings::default(), script)
    }

    fn with(settings: Settings, script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let dirs = Dirs { cwd: home.join("project"), agent: home.join("agent"), home };
        fs::create_dir(&dirs.cwd).unwrap();
        let place = Self { turns: Turns::new(Repository::of(&dirs, &settings)), dirs, _folder: folder };
        place.sh(script);
        place
    }

    fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-c", script]).current_dir(&self.dirs.cwd).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into()
    }

    fn turn(&self, script: &str) -> String {
        let mut id = String::new();
        self.turns.open(Instant::now(), |record| id.clone_from(&record.id));
        self.sh(script);
        self.turns.close().unwrap();
        id
    }

    fn plan(&self, ids: &[String]) -> Plan {
        let repository = &self.turns.repository;
        let records = ids.iter().rev().map(|id| (repository.record(id).unwrap(), Direction::Back));
        repository.plan(&records.collect::<Vec<_>>()).unwrap()
    }

    /// Returns the restore's id, and what it left.
    fn take_back(&self, ids: &[String]) -> (String, Vec<String>) {
        let (plan, repository) = (self.plan(ids), &self.turns.repository);
        let id = repository.begin(&plan).unwrap();
        assert_eq!(repository.carry_out(&plan).unwrap(), BTreeMap::new());
        (id, plan.left.iter().map(|(path, reason)| format!("{}: {reason}", repository.name(path))).collect())
    }

    fn picture(&self) -> Picture {
        let entries = ignore::WalkBuilder::new(&self.dirs.home).standard_filters(false).build().flatten();
        let describe = |path: PathBuf| {
            let content = fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
            let facts =
                (path.symlink_metadata().unwrap().mode(), content.or_else(|_| fs::read(&path)).unwrap_or_default());
            (path, facts)
        };
        entries
            .map(|entry| entry.into_path())
            .filter(|path| !path.starts_with(&self.dirs.agent))
            .map(describe)
            .collect()
    }
}

fn random_script(random: &mut fastrand::Rng) -> String {
    const NAMES: [&str; 8] = ["a", "b", "d", "d/a", "d/e", "d/e/f", "'x y\n界'", r#""$(printf 'raw\377')""#];
    const TEXTS: [&str; 6] = ["", r"one\n", r"one\r\ntwo\r\n", r"\357\273\277bom", r"\0\377\376", r"\$Id\$\n"];
    let step = |_| {
        let [one, other] = [(); 2].map(|()| random.choice(NAMES).unwrap());
        let text = random.choice(TEXTS).unwrap();
        // Links lead only to names within the project, wherever they are moved.
        match random.usize(..10) {
            0 | 1 => format!("printf '{text}' > {one}"),
            2 => format!("printf '{text}' >> {one}"),
            3 => format!("mkdir -p {one}"),
            4 => format!("mv {one} {other}"),
            5 => format!("rm -rf {one}"),
            6 => format!("chmod {} {one}", random.choice(["700", "755", "555", "775", "1777"]).unwrap()),
            7 => format!("[ -f {one} ] && chmod {} {one}", random.choice(["600", "444", "664"]).unwrap()),
            8 => format!("ln -sfn {one} {other}"),
            _ => format!("ln -f {one} {other}"),
        }
    };
    (0..12).map(step).collect::<Vec<_>>().join("\n")
}

#[test]
fn whatever_the_shell_does_is_undone_byte_for_byte_and_redone() {
    let mut changed = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let place =
            Place::new(&format!("echo '* text=auto eol=crlf ident' > .gitattributes\n{}", random_script(&mut random)));
        let (mut pictures, mut ids) = (vec![place.picture()], Vec::new());
        for _ in 0..3 {
            ids.push(place.turn(&random_script(&mut random)));
            pictures.push(place.picture());
        }
        let first = random.usize(..3);
        let (restore, left) = place.take_back(&ids[first..]);
        assert_eq!((place.picture(), left), (pictures[first].clone(), vec![]), "seed {seed}");
        let (_, left) = place.take_back(&[restore]);
        assert_eq!((place.picture(), left), (pictures[3].clone(), vec![]), "seed {seed}");
        changed += usize::from(pictures[first] != pictures[3]);
        place.sh("chmod -R u+rwx .");
    }
    assert!(changed > 35, "{changed}");
}

#[test]
fn a_restore_that_is_cut_off_anywhere_is_finished_or_reversed() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let place = Place::new(&random_script(&mut random).replace("555", "755"));
        let before = place.picture();
        let id = place.turn(&random_script(&mut random).replace("555", "755"));
        let (after, mut plan, repository) = (place.picture(), place.plan(&[id]), &place.turns.repository);
        let pending = repository.begin(&plan).unwrap();
        // Removals come first, and then the rest in order.
        let (cut, mut made) = (random.usize(..=plan.steps.len()), 0);
        for step in plan.steps.iter_mut().filter(|step| step.to.is_some()) {
            made += 1;
            if made > cut {
                let stays = changes::is_folder(step.from) == changes::is_folder(step.to);
                step.to = step.from.filter(|_| stays);
            }
        }
        repository.carry_out(&plan).unwrap();
        if let Some(step) = plan.steps.first() {
            let _ = fs::write(step.path.with_file_name(".omp-restore"), "half");
        }
        fs::write(repository.folder.join("pending"), pending).unwrap();
        let (direction, expected) = if seed % 2 == 0 { (Direction::Forward, before) } else { (Direction::Back, after) };
        repository.carry_out(&repository.recovery(&repository.pending().unwrap(), direction).unwrap()).unwrap();
        assert_eq!(place.picture(), expected, "seed {seed}");
        assert!(repository.pending().is_none());
    }
}

#[test]
fn later_work_is_kept_merged_or_named() {
    let place = Place::new("seq 9 > both; seq 9 > clash; echo 1 > gone; mkdir dir ../other; echo 1 > dir/f");
    let id = place.turn("sed -i s/1/agent/ both clash gone; rm dir/f; mkdir new; echo 1 > new/made; echo 1 > kept");
    place.sh("sed -i s/9/user/ both; sed -i s/agent/user/ clash; rm gone; echo 2 > kept; echo 1 > new/mine");
    place.sh("rmdir dir; ln -s ../other dir");
    let (restore, left) = place.take_back(&[id]);
    let expected = [
        "clash: the same lines have changed since",
        "dir/f: its folder has been replaced since",
        "gone: it has been deleted since",
        "kept: it has changed since",
        "new: it holds other files",
    ];
    assert_eq!(left, expected);
    assert_eq!(place.sh("echo $(sed -n '1p;9p' both) $(head -1 clash) new/* $(ls ../other)"), "1 user user new/mine\n");
    place.take_back(&[restore]);
    assert_eq!(place.sh("echo $(sed -n '1p;9p' both) new/*"), "agent user new/made new/mine\n");
}

#[test]
fn a_file_that_cannot_go_all_the_way_back_is_still_moved_back() {
    let place = Place::new("echo old > a");
    let edited = place.turn("echo agent > a");
    place.sh("echo user > a");
    let (_, left) = place.take_back(&[edited, place.turn("mv a b")]);
    assert_eq!(left, ["a: the same lines have changed since, so it is restored only in part"]);
    assert_eq!(place.sh("grep -r ."), "a:user\n");
}

#[test]
fn what_has_no_copy_is_named_and_never_removed() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_FILE_MB, 1);
    let start = "printf '\\357\\273\\277.env\\r\\nout/\\r\\n' > .gitignore; echo key > .env; mkdir out; echo 1 > out/x
        head -c 2000000 /dev/zero | tee big > shrunk";
    let place = Place::with(settings, start);
    let (_, left) = place.take_back(&[place.turn("rm .gitignore big; echo 1 > shrunk")]);
    let expected = [
        ".env: it is ignored",
        "big: it is over the size limit",
        "out: it is ignored",
        "shrunk: it is over the size limit",
    ];
    assert_eq!(left, expected);
    assert_eq!(place.sh("cat .env out/x shrunk; wc -l < .gitignore"), "key\n1\n1\n2\n");
}

#[test]
fn a_settled_file_is_seen_to_change_under_its_old_size_and_time() {
    let place = Place::new("mkdir -p d/e; echo 1 > d/e/f; touch -r d/e/f ../time; sleep 2.1");
    let first = place.turns.repository.snapshot().unwrap();
    assert_eq!(place.turns.repository.snapshot().unwrap(), first);
    place.take_back(&[place.turn("echo 2 > d/e/f; touch -r ../time d/e/f; sleep 2.1")]);
    assert_eq!(place.sh("cat d/e/f"), "1\n");
}

#[test]
fn a_large_folder_keeps_its_rules_and_counts_once_towards_the_limit() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_MB, 1);
    let start = format!(
        "mkdir -p a/large/b/c same; for n in $(seq {}); do touch a/large/$n same/$n; done; echo '*.log' > a/.gitignore
        head -c 800000 /dev/zero > a/large/b/c/most; echo 1 | tee a/large/b/c/x.log > a/large/b/c/f; sleep 2.1",
        listing::LARGE
    );
    let place = Place::with(settings, &start);
    let (_, left) = place.take_back(&[place.turn("cd a/large; echo 2 | tee b/c/x.log b/c/f > 7; rm 8; sleep 2.1")]);
    assert_eq!(left, ["a/large/b/c/x.log: it is ignored"]);
    assert_eq!(place.sh("cd a/large; cat 7 8 b/c/f b/c/x.log && wc -c < b/c/most"), "1\n2\n800000\n");
}

#[test]
fn a_workspace_that_outgrows_the_limit_after_its_survey_is_refused() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_MB, 1);
    let place = Place::with(settings, "echo 1 > a");
    let survey = place.turns.repository.survey().unwrap();
    place.sh("for name in b c d; do head -c 500000 /dev/urandom > $name; done");
    assert!(place.turns.repository.copy(survey).unwrap_err().to_string().contains("its files take over 1 MB"));
    assert_eq!(place.turns.repository.latest(), None);
}

#[test]
fn a_workspace_that_is_too_large_is_walked_once_for_a_turn() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_MB, 1);
    let (place, began) =
        (Place::with(settings, "for name in a b c; do head -c 500000 /dev/zero > $name; done"), Instant::now());
    place.turns.look_ahead();
    place.sh("rm a b");
    let mut failure = None;
    place.turns.open(began, |record| failure.clone_from(&record.failure));
    assert_eq!(failure.unwrap(), "its files take over 1 MB. Put some in .gitignore, or raise undo.maxMegabytes");
    place.turns.close().unwrap();
    place.take_back(&[place.turn("rm c")]);
    assert_eq!(place.sh("ls"), "c\n");
}

#[test]
fn a_folder_that_becomes_a_link_after_the_survey_is_not_followed() {
    let place =
        Place::new(&format!("mkdir large ../outside; cd large; touch $(seq {}) ../../outside/a", listing::LARGE));
    let repository = &place.turns.repository;
    let survey = repository.survey().unwrap();
    place.sh("rm -r large; ln -s ../outside large");
    let root = repository.objects.get_tree(repository.copy(survey).unwrap()).unwrap();
    assert!(matches!(root[std::ffi::OsStr::new("large")].node, tree::Node::Link { .. }));
}

#[test]
fn storage_is_capped_by_dropping_the_oldest_turns_and_git_can_read_the_rest() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_MB, 1);
    let place = Place::with(settings, "echo x > .gitignore; touch x");
    let ids: Vec<_> = (0..12).map(|_| place.turn("head -c 150000 /dev/urandom > data")).collect();
    let repository = &place.turns.repository;
    assert!(repository.objects.all().map(|id| repository.objects.size(id)).sum::<u64>() <= 1 << 20);
    assert!(repository.record(&ids[0]).err().unwrap().to_string().contains("pruned"));
    assert_eq!(place.take_back(&ids[10..]).1, [""; 0]);
    let fsck =
        format!("git --git-dir {} fsck --strict --no-dangling >/dev/null && echo sound", repository.folder.display());
    assert_eq!(place.sh(&fsck), "sound\n");
}

#[test]
fn a_program_that_inherited_the_lock_does_not_put_off_pruning() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_MB, 1);
    let place = Place::with(settings, "");
    let repository = &place.turns.repository;
    let _inherited = repository.hold().unwrap().0.try_clone().unwrap();
    let ids: Vec<_> = (0..4).map(|_| place.turn("head -c 400000 /dev/urandom > data")).collect();
    assert!(repository.record(&ids[0]).err().unwrap().to_string().contains("pruned"));
}

#[test]
fn a_workspace_that_fills_the_storage_on_its_own_is_not_pruned_after_every_turn() {
    let mut settings = Settings::default();
    settings.set(keys::UNDO_MAX_MB, 1);
    let place = Place::with(settings, "mkdir many; for n in $(seq 300); do echo $n > many/$n; done; sleep 2.1");
    let ids: Vec<_> = (0..3).map(|turn| place.turn(&format!("echo turn {turn} > data"))).collect();
    assert!(ids.iter().all(|id| place.turns.repository.record(id).is_ok()));
}
