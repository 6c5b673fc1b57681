//! `groundstop install shell` and `uninstall shell`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::shim::{HARM, QUESTION, write_rc};
use crate::support::terminal::Terminal;
use crate::support::world;

const BASHRC: &str = "/home/dev/.bashrc";

#[test]
fn it_can_be_repeated_and_taken_back_exactly() {
    jailed(|| {
        let files: [&[u8]; 7] = [
            b"# mine\n",
            b"",
            b"x=1",
            b"# one\r\n# two\r\n",
            b"# one\r\n# two",
            b"# caf\xe9\n",
            b"\xef\xbb\xbf# bom\n\n\n",
        ];
        fs::remove_file(BASHRC).unwrap();
        symlink("dotfiles/bashrc", BASHRC).unwrap();
        for before in files {
            world::write("/home/dev/dotfiles/bashrc", before);
            fs::set_permissions(BASHRC, fs::Permissions::from_mode(0o640)).unwrap();
            assert!(groundstop(&["install", "shell", "--dry-run"]).success().stdout.contains("alias bash="));
            assert_eq!(fs::read(BASHRC).unwrap(), before);

            groundstop(&["install", "shell"]).success();
            let installed = fs::read(BASHRC).unwrap();
            assert!(installed.starts_with(before));
            assert_eq!(installed.ends_with(b"\r\n"), before.contains(&b'\r'));
            assert!(run("bash", &["-ic", "alias bash"]).success().stdout.contains("/opt/bin/groundstop-sh"));
            groundstop(&["install", "shell"]).success();
            assert_eq!(fs::read(BASHRC).unwrap(), installed);

            groundstop(&["uninstall", "shell"]).success();
            assert_eq!(fs::read(BASHRC).unwrap(), before);
            assert!(fs::symlink_metadata(BASHRC).unwrap().is_symlink());
            assert_eq!(fs::metadata(BASHRC).unwrap().permissions().mode() & 0o777, 0o640);
        }
    });
}

#[test]
fn a_file_that_it_made_goes_unless_the_user_has_added_to_it() {
    jailed(|| {
        let zshrc = "/home/dev/zsh/.zshrc";
        let as_zsh_user = |verb| run("env", &["SHELL=/bin/zsh", "ZDOTDIR=/home/dev/zsh", "groundstop", verb, "shell"]);
        as_zsh_user("install").success();
        assert!(world::read(zshrc).contains("--shell=zsh"));
        as_zsh_user("uninstall").success();
        assert!(!fs::exists(zshrc).unwrap());

        as_zsh_user("install").success();
        world::write(zshrc, world::read(zshrc) + "# later\n");
        as_zsh_user("uninstall").success();
        assert_eq!((world::read(zshrc), world::read(BASHRC)), ("# later\n".into(), "# mine\n".into()));
    });
}

#[test]
fn the_alias_starts_a_shell_that_asks_and_is_gone_with_the_binary() {
    jailed(|| {
        write_rc("bash", "");
        let folder = "/tmp/it's $(here)";
        fs::create_dir(folder).unwrap();
        for name in ["groundstop", "groundstop-sh"] {
            fs::copy(format!("/opt/bin/{name}"), format!("{folder}/{name}")).unwrap();
        }
        groundstop(&["install", "shell"]).success();
        run(&format!("{folder}/groundstop"), &["install", "shell"]).success();
        assert_eq!(world::read(BASHRC).matches("alias").count(), 1);

        let mut terminal = Terminal::at_prompt(&["bash"]);
        for line in ["bash -c 'rm -rf ~/Photos'", "echo 'rm -rf ~/other' | bash"] {
            terminal.press(format!("{line}\n")).expect(QUESTION);
            terminal.enter("y");
        }
        assert!(!fs::exists("/home/dev/Photos").unwrap() && !fs::exists("/home/dev/other").unwrap());
        terminal.enter("bash");
        terminal.press(format!("{HARM}\n")).expect(QUESTION);
        terminal.enter("n");
        world::assert_intact();

        fs::remove_dir_all(folder).unwrap();
        assert_eq!(Terminal::at_prompt(&["bash"]).value("$(type -t bash)"), "file");
    });
}
