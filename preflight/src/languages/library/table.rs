//! The library functions that are modelled, by their dotted names. Perl's, Ruby's and awk's built-ins have the
//! language's name in front. JavaScript's are listed without `Sync`.

use crate::disk::Kind;
use crate::eval::Write;

#[derive(Debug, Clone, Copy)]
pub enum Function {
    File(FileFunction),
    Listing(Listing),
    Path(PathFunction),
    Process(Start),
    Core(Core),
    /// Opens a connection to the database that has this client.
    Connect(&'static str),
    HttpDelete,
    /// The method of this name, on the first argument.
    Method(&'static str),
    /// Its first argument.
    Same,
}

#[derive(Debug, Clone, Copy)]
pub enum FileFunction {
    /// The first argument.
    Delete(Depth),
    /// Every argument, and every item of one.
    DeleteEach(Depth),
    /// As `DeleteEach`, where each may be a glob.
    DeleteMatches,
    Empty,
    Rename,
    /// It does what this command does with its first one or two arguments.
    Like(&'static str, usize),
    /// Copies to exactly the second argument, never into it.
    CopyTree,
    Open,
    OpenPerl,
    OpenToWrite,
    Write(Write),
    Truncate,
    Read,
    ReadLines,
    /// Makes a file or folder in temp, and gives its name.
    Temporary(Kind),
    /// Whether something is there, or something of this kind.
    Exists(Option<Kind>),
    Stat,
}

#[derive(Debug, Clone, Copy)]
pub enum Depth {
    File,
    Tree,
    /// A tree with the option `recursive`.
    Optional,
}

#[derive(Debug, Clone, Copy)]
pub enum Listing {
    Names,
    Entries,
    Paths,
    Glob,
    /// `Path.glob`, with this before the pattern.
    GlobBelow(&'static str),
    Walk,
    /// Calls a block with each path at and below the arguments.
    Find,
}

#[derive(Debug, Clone, Copy)]
pub enum PathFunction {
    /// A path object. An absolute part starts it afresh.
    New,
    Join,
    /// The parts with slashes between, tidied.
    Concatenate,
    /// Absolute and tidied.
    Resolve,
    /// Ruby's: with `~` expanded, from an optional base.
    Expand,
    Real,
    Tidy,
    ExpandUser,
    ExpandVariables,
    Parent,
    Name,
    Extension,
    SplitExtension,
    Split,
    Relative,
    IsAbsolute,
    Home,
    Current,
    Temp,
    Url,
}

#[derive(Debug, Clone, Copy)]
pub enum Start {
    /// Shell text, whose output is shown.
    Shell,
    /// Shell text, whose output is the result.
    ShellOutput,
    /// Python's: a list, or with `shell=True`, text.
    Subprocess,
    SubprocessOutput,
    /// A program and its whole command line.
    Replace,
    /// A program and a list of arguments.
    Spawn,
    /// Shell text if there is one argument, else a command's words.
    System,
}

#[derive(Debug, Clone, Copy)]
pub enum Core {
    Print,
    /// Its result shows what its arguments hold.
    Show,
    Send,
    Exit,
    ChangeFolder,
    Variable,
    Require,
    RequireMaker,
    Evaluate,
    String,
    Format,
    List,
    Enumerate,
    Range,
    ParseJson,
    Quote,
    SplitWords,
    Regex,
    /// Tests text against a pattern, with these around it.
    Match(&'static str, &'static str),
    MatchGlob,
    /// A function first, then a list: `map` and `filter`.
    Apply(&'static str),
    /// Calls the function that it is given.
    Call,
    ArgumentParser,
    /// An answer that says nothing of its arguments.
    Ask,
    InputLines,
    RunTests,
    User,
    UserRecord,
    Zip,
    Settings,
    Fields,
}

pub fn function(name: &str) -> Option<Function> {
    (file(name).map(Function::File))
        .or_else(|| listing(name).map(Function::Listing))
        .or_else(|| path(name).map(Function::Path))
        .or_else(|| start(name).map(Function::Process))
        .or_else(|| core(name).map(Function::Core))
        .or_else(|| client(name).map(Function::Connect))
        .or_else(|| matches!(name, "requests.delete" | "httpx.delete" | "axios.delete").then_some(Function::HttpDelete))
        .or_else(|| alias(name))
}

fn client(name: &str) -> Option<&'static str> {
    Some(match name {
        "sqlite3.connect" | "better-sqlite3" | "sqlite3.Database" | "sqlite.Database" | "bun:sqlite.Database" => {
            "sqlite3"
        }
        "psycopg2.connect" | "psycopg.connect" | "asyncpg.connect" | "pg.Client" | "pg.Pool" => "psql",
        "pymysql.connect"
        | "mysql.connector.connect"
        | "MySQLdb.connect"
        | "mysql2.createConnection"
        | "mysql2.createPool"
        | "mysql2/promise.createConnection"
        | "mysql2/promise.createPool"
        | "mysql.createConnection" => "mysql",
        "redis.Redis" | "redis.StrictRedis" | "redis.from_url" | "redis.createClient" | "ioredis" => "redis-cli",
        _ => return None,
    })
}

#[rustfmt::skip]
fn file(name: &str) -> Option<FileFunction> {
    use FileFunction::*;
    Some(match name {
        "os.remove" | "os.unlink" | "Path.unlink" | "fs.unlink" | "Path.delete" => Delete(Depth::File),
        "shutil.rmtree" | "distutils.dir_util.remove_tree" | "fs.remove" | "Path.rmtree" => Delete(Depth::Tree),
        "fs.rm" | "fs.rmdir" | "Deno.remove" => Delete(Depth::Optional),
        "perl.unlink" | "File.delete" | "File.unlink" | "FileUtils.rm" | "FileUtils.rm_f" | "FileUtils.remove"
        | "FileUtils.remove_file" | "FileUtils.safe_unlink" => DeleteEach(Depth::File),
        "perl.rmtree" | "perl.remove_tree" | "FileUtils.rm_r" | "FileUtils.rm_rf" | "FileUtils.rmtree"
        | "FileUtils.remove_dir" | "FileUtils.remove_entry" | "FileUtils.remove_entry_secure" => DeleteEach(Depth::Tree),
        "rimraf" | "rimraf.sync" | "rimraf.rimraf" | "rimraf.rimraf.sync" | "del" | "del.sync" | "del.delete"
        | "del.deleteAsync" => DeleteMatches,
        "fs.emptyDir" | "fs.emptydir" => Empty,
        "os.rename" | "os.replace" | "os.renames" | "Path.rename" | "Path.replace" | "fs.rename" | "fs.move"
        | "Deno.rename" | "File.rename" | "perl.rename" => Rename,
        "shutil.move" | "FileUtils.mv" | "FileUtils.move" | "perl.move" | "perl.mv" => Like("mv --", 2),
        "shutil.copy" | "shutil.copy2" | "shutil.copyfile" | "fs.copyFile" | "Deno.copyFile" | "FileUtils.cp"
        | "FileUtils.copy" | "perl.copy" | "perl.cp" => Like("cp --", 2),
        "FileUtils.cp_r" => Like("cp -r --", 2),
        "shutil.copytree" | "fs.cp" | "fs.copy" => CopyTree,
        "os.symlink" | "fs.symlink" | "File.symlink" | "FileUtils.ln_s" | "perl.symlink" => Like("ln -sT --", 2),
        "os.mkdir" | "os.makedirs" | "Path.mkdir" | "fs.mkdir" | "fs.mkdirp" | "fs.mkdirs" | "fs.ensureDir" | "Deno.mkdir"
        | "Dir.mkdir" | "FileUtils.mkdir_p" | "FileUtils.mkdir" | "perl.mkdir" | "perl.make_path" | "perl.mkpath" => {
            Like("mkdir -p --", 1)
        }
        "os.rmdir" | "os.removedirs" | "Path.rmdir" | "Dir.rmdir" | "perl.rmdir" => Like("rmdir --", 1),
        "Path.touch" | "FileUtils.touch" | "fs.ensureFile" => Like("touch --", 1),
        "open" | "io.open" | "codecs.open" | "gzip.open" | "Path.open" | "fs.open" | "File.open" | "File.new"
        | "ruby.open" | "fs.createReadStream" => Open,
        "perl.open" => OpenPerl,
        "fs.createWriteStream" => OpenToWrite,
        "Path.write_text" | "Path.write_bytes" | "Path.write" | "fs.writeFile" | "fs.outputFile" | "fs.writeJson"
        | "fs.outputJson" | "Bun.write" | "Deno.writeTextFile" | "Deno.writeFile" | "File.write" | "File.binwrite"
        | "IO.write" | "awk.write" => Write(self::Write::Overwrite),
        "fs.appendFile" | "awk.append" => Write(self::Write::Append),
        "os.truncate" | "fs.truncate" | "Deno.truncate" | "File.truncate" | "perl.truncate" => Truncate,
        "Path.read_text" | "Path.read_bytes" | "Path.read" | "Path.text" | "Path.json" | "fs.readFile" | "fs.readJson"
        | "Deno.readTextFile" | "Deno.readFile" | "File.read" | "File.binread" | "IO.read" => Read,
        "File.readlines" | "File.foreach" | "IO.readlines" | "Path.readlines" => ReadLines,
        "tempfile.mkdtemp" | "tempfile.TemporaryDirectory" | "fs.mkdtemp" | "Deno.makeTempDir" | "Dir.mktmpdir"
        | "perl.tempdir" => Temporary(Kind::Dir),
        "tempfile.mktemp" | "tempfile.mkstemp" | "tempfile.NamedTemporaryFile" => Temporary(Kind::File),
        "os.path.exists" | "os.path.lexists" | "Path.exists" | "fs.exists" | "fs.pathExists" | "File.exist?"
        | "Path.exist?" => Exists(None),
        "os.path.isdir" | "Path.is_dir" | "Path.isDirectory" | "File.directory?" | "Dir.exist?" | "Path.directory?" => {
            Exists(Some(Kind::Dir))
        }
        "os.path.isfile" | "Path.is_file" | "Path.isFile" | "File.file?" | "Path.file?" => Exists(Some(Kind::File)),
        "os.path.islink" | "Path.is_symlink" | "Path.isSymbolicLink" | "File.symlink?" => Exists(Some(Kind::Link)),
        "fs.stat" | "fs.lstat" => Stat,
        _ => return None,
    })
}

#[rustfmt::skip]
fn listing(name: &str) -> Option<Listing> {
    use Listing::*;
    Some(match name {
        "os.listdir" | "perl.opendir" | "fs.readdir" | "Dir.children" | "Dir.entries" | "Dir.each_child" => Names,
        "os.scandir" | "Deno.readDir" => Entries,
        "Path.iterdir" | "Path.children" => Paths,
        "glob.glob" | "glob.iglob" | "glob" | "glob.sync" | "glob.glob.sync" | "fs.glob" | "fast-glob" | "fast-glob.sync"
        | "globby.globby" | "Dir.glob" | "perl.glob" => Glob,
        "Path.glob" => GlobBelow(""),
        "Path.rglob" => GlobBelow("**/"),
        "os.walk" | "Path.walk" => Walk,
        "perl.find" | "perl.finddepth" | "Find.find" => Find,
        _ => return None,
    })
}

#[rustfmt::skip]
fn path(name: &str) -> Option<PathFunction> {
    use PathFunction::*;
    Some(match name {
        "Path" | "Path.joinpath" | "Path.join" | "Pathname.new" | "Pathname" | "Bun.file" => New,
        "os.path.join" => Join,
        "path.join" | "File.join" | "perl.catfile" | "perl.catdir" => Concatenate,
        "os.path.abspath" | "Path.absolute" | "path.resolve" => Resolve,
        "File.expand_path" | "Path.expand_path" => Expand,
        "os.path.realpath" | "Path.resolve" | "fs.realpath" | "File.realpath" | "perl.abs_path" => Real,
        "os.path.normpath" | "path.normalize" => Tidy,
        "os.path.expanduser" | "Path.expanduser" => ExpandUser,
        "os.path.expandvars" => ExpandVariables,
        "os.path.dirname" | "path.dirname" | "File.dirname" | "perl.dirname" => Parent,
        "os.path.basename" | "path.basename" | "File.basename" | "perl.basename" => Name,
        "path.extname" | "File.extname" => Extension,
        "os.path.splitext" => SplitExtension,
        "os.path.split" => Split,
        "os.path.relpath" | "Path.relative_to" => Relative,
        "os.path.isabs" | "Path.is_absolute" | "path.isAbsolute" => IsAbsolute,
        "Path.home" | "os.homedir" | "Dir.home" => Home,
        "os.getcwd" | "Path.cwd" | "Dir.getwd" | "process.cwd" | "Deno.cwd" | "Dir.pwd" | "perl.getcwd" | "perl.cwd" => Current,
        "tempfile.gettempdir" | "os.tmpdir" | "Dir.tmpdir" => Temp,
        "URL" | "url.URL" | "url.fileURLToPath" => Url,
        _ => return None,
    })
}

#[rustfmt::skip]
fn start(name: &str) -> Option<Start> {
    use Start::*;
    Some(match name {
        "os.system" | "awk.system" | "shelljs.exec" | "bun.$" | "Bun.$" | "zx.$" | "execa.execaCommand" => Shell,
        "os.popen" | "subprocess.getoutput" | "subprocess.getstatusoutput" | "child_process.exec" | "backticks" => ShellOutput,
        "subprocess.run" | "subprocess.call" | "subprocess.check_call" | "subprocess.Popen" | "Bun.spawn" => Subprocess,
        "subprocess.check_output" => SubprocessOutput,
        "os.execv" | "os.execvp" => Replace,
        "child_process.spawn" | "child_process.execFile" | "execa" | "execa.execa" | "execa.sync" | "Deno.Command" => Spawn,
        "perl.system" | "perl.exec" | "ruby.system" | "ruby.exec" | "ruby.spawn" => System,
        _ => return None,
    })
}

#[rustfmt::skip]
fn core(name: &str) -> Option<Core> {
    use Core::*;
    Some(match name {
        "print" | "pprint.pprint" | "sys.stdout.write" | "sys.stderr.write" | "sys.stdout.buffer.write" | "console.log"
        | "console.error" | "console.info" | "console.warn" | "console.dir" | "process.stdout.write" | "perl.print"
        | "perl.say" | "perl.printf" | "ruby.puts" | "ruby.print" | "ruby.p" | "ruby.pp" => Print,
        "repr" | "dict" | "json.dumps" | "JSON.stringify" | "base64.b64encode" | "Buffer.from" | "btoa" => Show,
        "requests.post" | "requests.put" | "httpx.post" | "urllib.request.urlopen" | "urllib.request.Request" | "fetch"
        | "axios.post" => Send,
        "sys.exit" | "exit" | "quit" | "os._exit" | "process.exit" | "Deno.exit" | "perl.exit" | "perl.die" | "ruby.exit"
        | "ruby.abort" | "ruby.raise" | "awk.exit" => Exit,
        "os.chdir" | "process.chdir" | "Deno.chdir" | "Dir.chdir" | "FileUtils.cd" | "perl.chdir" | "shelljs.cd" => ChangeFolder,
        "os.getenv" | "env.get" | "env.fetch" => Variable,
        "require" | "import" | "__import__" | "importlib.import_module" => Require,
        "module.createRequire" => RequireMaker,
        "eval" | "exec" | "perl.eval" | "ruby.eval" => Evaluate,
        "str" | "String" | "os.fspath" | "Path.as_posix" | "Path.to_s" | "Path.toString" => String,
        "perl.sprintf" | "awk.sprintf" | "ruby.sprintf" | "ruby.format" => Format,
        "list" | "tuple" | "set" | "frozenset" | "iter" | "tqdm.tqdm" | "Array.from" | "Set" => List,
        "enumerate" => Enumerate,
        "range" => Range,
        "json.loads" | "json.load" | "JSON.parse" => ParseJson,
        "shlex.quote" | "Shellwords.escape" => Quote,
        "shlex.split" => SplitWords,
        "re.compile" | "RegExp" => Regex,
        "re.search" => Match("", ""),
        "re.match" => Match("^", ""),
        "re.fullmatch" => Match("^", "$"),
        "fnmatch.fnmatch" | "fnmatch.fnmatchcase" => MatchGlob,
        "map" | "perl.map" => Apply("map"),
        "filter" | "perl.grep" => Apply("filter"),
        "setTimeout" | "setImmediate" | "process.nextTick" | "Promise" | "atexit.register" | "asyncio.to_thread" => Call,
        "argparse.ArgumentParser" => ArgumentParser,
        "input" => Ask,
        "unittest.main" => RunTests,
        "getpass.getuser" | "os.getlogin" => User,
        "os.userInfo" | "pwd.getpwuid" => UserRecord,
        "zip" => Zip,
        "configparser.ConfigParser" | "configparser.RawConfigParser" => Settings,
        "input lines" | "fileinput.input" => InputLines,
        "fields" => Fields,
        _ => return None,
    })
}

fn alias(name: &str) -> Option<Function> {
    Some(Function::Method(match name {
        "asyncio.run"
        | "util.promisify"
        | "Promise.resolve"
        | "Promise.all"
        | "Object.freeze"
        | "perl.readdir"
        | "sqlalchemy.text"
        | "sqlalchemy.sql.text"
        | "drizzle-orm.sql"
        | "drizzle-orm.sql.raw" => return Some(Function::Same),
        "sorted" | "perl.sort" => "toSorted",
        "reversed" | "perl.reverse" => "toReversed",
        "len" => "length",
        "any" => "some",
        "all" => "every",
        "bool" | "Boolean" => "bool",
        "Object.keys" => "keys",
        "Object.values" => "values",
        "Object.entries" => "items",
        "getattr" => "getattr",
        _ => return None,
    }))
}

/// Libraries that read the command line, in ways that are not modelled.
#[rustfmt::skip]
pub fn is_argument_parser(name: &str) -> bool {
    name == "util.parseArgs" || matches!(
        name.split(['.', '/']).next().unwrap_or_default(),
        "argparse" | "optparse" | "getopt" | "click" | "typer" | "docopt" | "fire" | "absl" | "yargs" | "yargs-parser"
        | "minimist" | "commander" | "meow" | "arg" | "mri" | "cac" | "nopt" | "OptionParser"
    )
}
