//! Runs `warplift`, and builds the programs in `tests/fixtures`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use tempfile::TempDir;

pub const WARPLIFT: &str = env!("CARGO_BIN_EXE_warplift");

/// What `squares.cu` prints when its kernel runs: 31 * 32 * 63 / 6.
pub const SQUARES: &str = "launch 0 sum 10416\n";

/// The status of a run in which a kernel could not run.
pub const FAILED: i32 = 125;

/// Flags that leave a program with machine code and no PTX.
pub const NO_PTX: &str = "-gencode arch=compute_90,code=sm_90";

/// Flags that make `squares.cu` a library.
pub const LIBRARY: &str = "-shared -Xcompiler -fPIC -DLIBRARY";

pub fn tests_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests")
}

/// Stands for the user's home, under `target/`: the toolkit and built programs are kept there.
fn home() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

pub fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// A command that is shielded from the user's folders and settings.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("XDG_CACHE_HOME", home().join("cache")).env("XDG_DATA_HOME", home().join("data"));
    command.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH").env_remove("WARPLIFT_LOG");
    command.env_remove(warplift_options::VISIBLE_DEVICES);
    for setting in warplift_options::ALL {
        command.env_remove(setting.variable());
    }
    command
}

pub fn warplift<const N: usize>(arguments: [&str; N]) -> Command {
    let mut command = command(WARPLIFT);
    command.args(arguments);
    command
}

/// `warplift run -- program`.
pub fn run(program: impl AsRef<OsStr>) -> Command {
    let mut command = warplift(["run", "--"]);
    command.arg(program);
    command
}

/// `program`, from a shell that has evaluated `warplift env`.
pub fn preloaded(program: impl AsRef<OsStr>) -> Command {
    let mut command = command("sh");
    command.args(["-c", r#"eval "$("$0" env)" && exec "$@""#, WARPLIFT]).arg(program);
    command
}

/// The toolkit's root. The first call in a new target folder fetches it.
pub fn toolkit() -> &'static Path {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
        warplift(["toolkit", "install"]).finish().has_status(0);
        home().join("data/warplift/cuda-13.0")
    });
    &ROOT
}

pub fn fixture(name: &str) -> PathBuf {
    tests_folder().join("fixtures").join(name)
}

/// Builds a fixture or an absolute path with nvcc, unless the same text was built with the same flags before.
pub fn build(name: &str, flags: &str) -> PathBuf {
    let source = fixture(name);
    let mut key = DefaultHasher::new();
    (fs::read(&source).unwrap(), flags).hash(&mut key);
    let folder = home().join(format!("fixtures/{:016x}", key.finish()));
    let extension = if flags.contains("-ptx") { "ptx" } else { "" };
    let output = folder.join(source.file_name().unwrap()).with_extension(extension);

    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !output.exists() {
        let partial = folder.join("partial");
        let mut nvcc = command(toolkit().join("bin/nvcc"));
        nvcc.arg(source).args(flags.split_whitespace()).arg("-o").arg(&partial);
        nvcc.finish().has_status(0);
        fs::rename(partial, &output).unwrap();
    }
    output
}

/// A copy of `original` in `folder`, with its bytes changed.
pub fn altered(original: &Path, folder: &Path, change: impl FnOnce(&mut Vec<u8>)) -> PathBuf {
    let mut bytes = fs::read(original).unwrap();
    change(&mut bytes);
    let (draft, copy) = (folder.join("draft"), folder.join(original.file_name().unwrap()));
    fs::write(&draft, bytes).unwrap();
    // Written by another process: a file that one of our threads had open while another forked
    // could not be executed.
    command("install").arg(draft).arg(&copy).finish().has_status(0);
    copy
}

/// Where `text` last occurs in `bytes`.
pub fn position(bytes: &[u8], text: &[u8]) -> usize {
    bytes.windows(text.len()).rposition(|window| window == text).expect("the text is there")
}

/// Damages the compressed PTX in a program or a fat binary.
pub fn damage_ptx(bytes: &mut Vec<u8>) {
    const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    let start = position(bytes, &ZSTD_MAGIC) + 8;
    bytes.splice(start..start + 32, [0xff; 32]);
}

/// How a command ended.
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

pub trait Finish {
    fn finish(&mut self) -> Outcome;
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        let output = self.output().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let command = format!("{:?}", words.collect::<Vec<_>>());
        Outcome { status: output.status, stdout, stderr, command }
    }
}

impl Outcome {
    #[track_caller]
    fn check(&self, holds: bool, expected: String) -> &Self {
        let Self { status, stdout, stderr, command } = self;
        assert!(
            holds,
            "expected {expected} from {command}\n{status}\nstdout:\n{stdout}\nstderr:\n{stderr}"
        );
        self
    }

    #[track_caller]
    pub fn has_status(&self, status: i32) -> &Self {
        self.check(self.status.code() == Some(status), format!("status {status}"))
    }

    #[track_caller]
    pub fn prints(&self, stdout: &str) -> &Self {
        self.check(self.stdout == stdout, format!("stdout {stdout:?}"))
    }

    #[track_caller]
    pub fn prints_part(&self, part: &str) -> &Self {
        self.check(self.stdout.contains(part), format!("{part:?} on stdout"))
    }

    /// Checks that stderr holds `part`.
    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        self.check(self.stderr.contains(part), format!("{part:?} on stderr"))
    }

    #[track_caller]
    pub fn says_once(&self, part: &str) -> &Self {
        self.check(self.stderr.matches(part).count() == 1, format!("{part:?} once on stderr"))
    }

    /// Checks for status 0, exactly `stdout`, and not a word from warplift.
    #[track_caller]
    pub fn succeeds_with(&self, stdout: &str) -> &Self {
        self.has_status(0).prints(stdout).check(self.stderr.is_empty(), "no stderr".to_owned())
    }
}
