//! PHP one-liners. They are read as Perl's are, but for their loops and their functions.

use super::one_liner::{ARGUMENT, Parser};
use super::tree::{Kind, Node};

/// The modelled function that does what PHP's `name` does.
fn equivalent(name: &str) -> &str {
    match name {
        "unlink" => "os.unlink",
        "rmdir" => "os.rmdir",
        "mkdir" => "os.mkdir",
        "rename" => "os.rename",
        "copy" => "shutil.copyfile",
        "fopen" => "open",
        "file_put_contents" => "File.write",
        "file_get_contents" => "File.read",
        "scandir" => "os.listdir",
        "file_exists" => "os.path.exists",
        "is_file" => "os.path.isfile",
        "is_dir" => "os.path.isdir",
        "dirname" => "os.path.dirname",
        "basename" => "os.path.basename",
        "realpath" => "os.path.realpath",
        "getcwd" => "os.getcwd",
        "chdir" => "os.chdir",
        "getenv" => "os.getenv",
        "sys_get_temp_dir" => "os.tmpdir",
        "system" | "passthru" => "os.system",
        "exec" | "shell_exec" => "backticks",
        "array_map" => "map",
        "echo" | "print_r" | "var_dump" => "print",
        "die" => "exit",
        _ => name,
    }
}

impl Parser<'_> {
    /// `foreach (items as $item) body`.
    pub fn php_loop(&mut self) -> Option<Kind> {
        self.expect("(")?;
        let items = self.expression(ARGUMENT)?;
        self.expect("as")?;
        let name = self.expression(ARGUMENT)?;
        self.expect(")")?;
        Some(Kind::For(name, items, self.body()?))
    }

    /// A constant or a call.
    pub fn php_named(&mut self, name: &str, here: &Node) -> Option<Kind> {
        match name {
            "true" | "false" => return Some(Kind::Bool(name == "true")),
            "__DIR__" => return Some(here.library_call("os.getcwd", Vec::new())),
            "function" | "fn" | "class" => return None,
            _ => {}
        }
        let mut args = self.arguments()?;
        // A function is passed by its name.
        if let Some(first) = args.first_mut().filter(|_| name == "array_map") {
            let written = self.text.get(first.span.start..first.span.end)?.trim_matches(['"', '\'']);
            *first = first.with(Kind::Library(equivalent(written).into()));
        }
        let appends = args.get(2).is_some_and(|flags| {
            self.text.get(flags.span.start..flags.span.end).is_some_and(|flags| flags.contains("FILE_APPEND"))
        });
        Some(here.library_call(if appends { "fs.appendFile" } else { equivalent(name) }, args))
    }
}
