//! `curl`, `wget` and HTTPie: the files that they write, and the files that they send.

use super::Process;
use crate::arg::Arg;
use crate::eval::{Status, Write};
use crate::text;

/// The name that a download of `url` is saved under.
fn remote_name(url: &Arg) -> Option<String> {
    let address = url.text.split(['?', '#']).next()?;
    let path = address.split_once("://").map_or(address, |(_, rest)| rest);
    (path.contains('/') && !path.ends_with('/') || !text::is_known(path)).then(|| super::basename(path))
}

fn in_folder(folder: Option<&Arg>, file: Arg) -> Arg {
    folder
        .filter(|_| !file.text.starts_with('/'))
        .map_or_else(|| file.clone(), |folder| file.with(format!("{}/{}", folder.text, file.text)))
}

fn send(process: &mut Process<'_, '_>, file: &Arg) {
    let secret = process.run.secret_at(process.state, file).unwrap_or_default();
    process.run.expose(process.state, &secret);
}

fn save(process: &mut Process<'_, '_>, file: &Arg, how: Write) {
    if file.text == "-" {
        process.print_unknown();
    } else {
        process.run.write(process.state, file, how, &text::unknown());
    }
}

/// Reports any secret in the input or arguments, except where it says who is asking.
fn send_given(process: &mut Process<'_, '_>) {
    let parsed = process.parsed;
    let authenticates = |header: &&Arg| {
        let name = header.text.split(':').next().unwrap_or_default().to_ascii_lowercase();
        ["auth", "token", "key", "cookie", "secret"].iter().any(|word| name.contains(word))
    };
    let logins =
        ["--user", "--auth", "--oauth2-bearer", "--password", "--cookie"].into_iter().flat_map(|it| parsed.values(it));
    let logins: Vec<_> = parsed
        .values("--header")
        .chain(&parsed.operands)
        .filter(authenticates)
        .chain(logins)
        .map(|it| it.spelling.span)
        .collect();
    for arg in process.args.iter().filter(|arg| arg.text.contains(text::SECRET) && !logins.contains(&arg.spelling.span))
    {
        process.run.expose(process.state, &arg.text);
    }
    if let Some((input, at)) = process.run.peek_input(process.state) {
        process.run.expose(process.state, &input[at..]);
    }
}

pub fn curl(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    send_given(process);
    for option in ["--data", "--data-binary", "--data-ascii", "--data-urlencode", "--json", "--form"] {
        for value in parsed.values(option) {
            let file = value
                .text
                .split_once(['@', '<'])
                .map(|(_, file)| value.with(file.split(';').next().unwrap_or_default()));
            file.into_iter().for_each(|file| send(process, &file));
        }
    }
    parsed.values("--upload-file").for_each(|file| send(process, file));
    let urls = || parsed.operands.iter().chain(parsed.values("--url"));
    for file in urls().filter_map(|url| Some(url.with(url.text.strip_prefix("file://")?))) {
        send(process, &file);
    }
    let named = urls()
        .filter(|_| parsed.has_any(&["--remote-name", "--remote-name-all"]))
        .filter_map(|url| Some(url.with(remote_name(url)?)));
    let files: Vec<_> = parsed
        .values("--output")
        .cloned()
        .chain(named)
        .map(|file| in_folder(parsed.value("--output-dir"), file))
        .collect();
    let how = if parsed.has_any(&["--continue-at", "--no-clobber"]) { Write::Append } else { Write::Overwrite };
    files.iter().for_each(|file| save(process, file, how));
    for option in ["--dump-header", "--cookie-jar", "--trace", "--trace-ascii", "--stderr"] {
        parsed.values(option).for_each(|file| save(process, file, Write::Overwrite));
    }
    process.state.disk.may_have_more |= parsed.has("--create-dirs");
    process.print_unknown()
}

pub fn httpie(process: &mut Process<'_, '_>) -> Status {
    send_given(process);
    for field in process.parsed.operands.iter().filter(|field| !field.text.contains("://")) {
        field.text.split_once('@').into_iter().for_each(|(_, file)| send(process, &field.with(file)));
    }
    process.print_unknown()
}

/// Unless it is given a name or asked to refresh, wget picks a name that is free.
pub fn wget(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    send_given(process);
    parsed.values("--post-file").chain(parsed.values("--body-file")).for_each(|file| send(process, file));
    parsed.values("--output-file").for_each(|file| save(process, file, Write::Overwrite));
    parsed.values("--append-output").for_each(|file| save(process, file, Write::Append));
    let keeps = parsed.has("--no-clobber") || parsed.values("-n").any(|letters| letters.text.contains('c'));
    if let Some(file) = parsed.value("--output-document") {
        save(process, file, if keeps { Write::Append } else { Write::Overwrite });
    } else if !parsed.has("--spider") {
        for file in
            parsed.operands.iter().map(|url| url.with(remote_name(url).unwrap_or_else(|| "index.html".to_owned())))
        {
            let file = in_folder(parsed.value("--directory-prefix"), file);
            if parsed.has("--timestamping")
                || process.locate(&file, true).is_some_and(|path| process.state.disk.kind(&path).is_none())
            {
                save(process, &file, Write::Overwrite);
            }
        }
        process.state.disk.may_have_more = true;
    }
    Status::Either
}
