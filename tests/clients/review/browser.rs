//! Real Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::jail;
use crate::support::run::feed;

pub const PROFILE: &str = "/home/dev/.config/browser";
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    calls: u64,
    /// The tab that calls go to.
    tab: Value,
    /// Uncaught errors, breaches of the page's policy, dialogs, and requests that leave the page's server.
    pub faults: Vec<String>,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        jail::assert_inside();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-extensions --hide-scrollbars";
        let start =
            format!("exec chromium {flags} --user-data-dir={PROFILE} --remote-debugging-pipe 3<&0 4>&1 >&2 </dev/null");
        let log = std::fs::File::create("/tmp/chromium.log").unwrap();
        let mut command = Command::new("sh");
        let mut process =
            command.args(["-c", &start]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, answers, calls: 0, tab: Value::Null, faults: Vec::new() };
        browser.new_tab(url);
        browser
    }

    pub fn new_tab(&mut self, url: &str) {
        self.tab = Value::Null;
        let target = self.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        self.tab = self.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Runtime", "Log", "Page", "Network"] {
            self.call(&format!("{domain}.enable"), json!({}));
        }
        self.resize(1360, 860);
        self.call("Page.navigate", json!({"url": url}));
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !self.tab.is_null() {
            call["sessionId"] = self.tab.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop().is_some(), "Chromium ended:\n{}", crate::support::world::read("/tmp/chromium.log"));
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                // A page that is being replaced cannot be asked, and is asked again.
                assert!(message["error"].is_null() || method == "Runtime.evaluate", "{call}: {message}");
                return message["result"].take();
            }
            let params = &message["params"];
            let is_fault = match message["method"].as_str().unwrap_or_default() {
                "Runtime.exceptionThrown" | "Page.javascriptDialogOpening" => true,
                "Log.entryAdded" => params["entry"]["source"] == "security",
                "Network.requestWillBeSent" => !["http://127.0.0.1:", "data:"]
                    .iter()
                    .any(|own| params["request"]["url"].as_str().unwrap().starts_with(own)),
                _ => false,
            };
            self.faults.extend(is_fault.then(|| message.to_string()));
        }
    }

    pub fn value(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", params)["result"]["value"].clone()
    }

    /// Waits until `script` gives `wanted`.
    #[track_caller]
    pub fn expect(&mut self, script: &str, wanted: impl Into<Value>) {
        let (wanted, deadline) = (wanted.into(), Instant::now() + PATIENCE);
        while self.value(script) != wanted {
            if Instant::now() > deadline {
                let (found, page) = (self.value(script), self.value("location.hash + document.body.innerText"));
                panic!("{script} is {found}, not {wanted}\n{}\n{:#?}", page.as_str().unwrap_or_default(), self.faults);
            }
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits until these are the texts of all that `selector` finds.
    #[track_caller]
    pub fn expect_all(&mut self, selector: &str, texts: &[&str]) {
        self.expect(
            &format!("[...document.querySelectorAll({})].map(it => it.textContent.trim())", json!(selector)),
            texts,
        );
    }

    /// Waits until something that `selector` finds is in sight and has `text` in it.
    #[track_caller]
    pub fn see(&mut self, selector: &str, text: &str) {
        self.expect(&format!("!!{}", finding(selector, text)), true);
    }

    #[track_caller]
    pub fn expect_focus(&mut self, selector: &str) {
        self.expect(&format!("document.activeElement.matches({})", json!(selector)), true);
    }

    /// With the mouse, so that what is covered or inert does not answer.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        self.see(selector, text);
        let centre = "it.scrollIntoView({block: 'nearest'}); const box = it.getClientRects()[0]; \
                      return [box.x + box.width / 2, box.y + box.height / 2]";
        let at = self.value(&format!("(it => {{ {centre} }})({})", finding(selector, text)));
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}),
            );
        }
    }

    /// A letter, or a key by its name.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Backspace" => (8, ""),
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            " " => (32, key),
            _ => (0, key),
        };
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text}),
        );
        self.call("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}));
    }

    pub fn write(&mut self, text: &str) {
        text.split_inclusive(|_| true).for_each(|letter| self.press(letter));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn prefer(&mut self, scheme: &str) {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn screenshot(&mut self, path: &str) {
        self.call("Input.dispatchMouseEvent", json!({"type": "mouseMoved", "x": 0, "y": 0}));
        let image = self.call("Page.captureScreenshot", json!({}));
        feed(Command::new("sh").args(["-c", "base64 -d >\"$0\"", path]), image["data"].as_str().unwrap().as_bytes())
            .success();
    }

    /// Lets the browser write out all that it keeps, and fails if a page had a fault.
    #[track_caller]
    pub fn close(mut self) {
        self.tab = Value::Null;
        self.call("Browser.close", json!({}));
        self.process.wait().unwrap();
        assert_eq!(self.faults, [""; 0]);
    }
}

fn finding(selector: &str, text: &str) -> String {
    let is_wanted = format!("it => it.checkVisibility() && it.textContent.includes({})", json!(text));
    format!("[...document.querySelectorAll({})].find({is_wanted})", json!(selector))
}
