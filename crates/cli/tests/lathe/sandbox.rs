//! The promises of `docs/security.md`, on each kind of kernel. Every file, socket and process here is the test's own.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Command;

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, project};

/// Runs each line from a script, so that it meets the kernel and not the gate.
pub fn attempt(project: &Project, kernel: Kernel, flags: &[&str], lines: &[&str]) -> Vec<String> {
    let scripts = lines.iter().enumerate().map(|(nth, line)| {
        project.write(format!("attempts/{nth}"), line);
        runs(&format!("bash attempts/{nth}"))
    });
    let model = ScriptedModel::start(scripts.collect::<Vec<_>>());
    project.lathe(&model, &[flags, &["work"]].concat()).on(kernel).run().exits(0);
    model.results()
}

fn status(kernel: Kernel) -> Value {
    project(&[]).lathe(&ScriptedModel::start([]), &["sandbox", "status", "--json"]).on(kernel).run().exits(0).json()
}

fn has(kernel: Kernel, mechanism: &str) -> bool {
    status(kernel)["mechanisms"].as_array().unwrap().contains(&json!(mechanism))
}

#[test]
fn the_status_says_what_is_weaker() {
    let weaker = |kernel| status(kernel)["weaker"].to_string();
    assert_eq!(status(Kernel::AsItIs)["profiles"], json!(["read-only", "workspace-write", "full-access", "hardened"]));
    assert_eq!([1, 4].map(|abi| status(Kernel::Abi(abi, false))["landlockAbi"].clone()), [1, 4]);
    assert_has(&weaker(Kernel::NoNamespaces), "can change the mode and times");
    assert_has(&weaker(Kernel::Abi(1, false)), "cannot be renamed into another folder");
    assert_has(&weaker(Kernel::Abi(4, true)), "can send signals");
    assert_has(&weaker(Kernel::Container), "cannot use Unix sockets");
    assert_eq!(status(Kernel::NoLandlock)["available"], false);
}

#[test]
fn commands_write_only_in_the_workspace_added_folders_temp_and_caches() {
    for kernel in Kernel::ALL {
        let project = project(&[
            ("../added/x", ""),
            ("../home/notes", "mine"),
            ("../home/.cargo/bin/tool", "mine"),
            ("../home/.cargo/config.toml", "mine"),
        ]);
        let state = || {
            project.shell("cd; ls -A . .cargo/bin | grep -vxE '.cache|.npm|.m2|.gradle|.lathe|go|.local|.nuget|.yarn'; cat notes .cargo/bin/tool .cargo/config.toml")
        };
        let before = state();
        let results = attempt(
            &project,
            kernel,
            &["-y", "--add-dir", "../added"],
            &[
                "set -e; touch a ../added/b ~/.cargo/registry/x; mkdir d; mv a d/; echo > /dev/null; mv $(mktemp) .; chmod +x d/a; echo fine",
                "echo lost > ~/notes",
                "echo lost > ~/.cargo/bin/tool",
                "echo lost >> ~/.cargo/config.toml",
                "touch ~/new",
                "ln -s ~/notes link; truncate -s 0 link",
                "perl -e 'truncate \"link\", 0 or sysopen F, \"link\", 01000 or die $!'",
                "ln ~/notes hard && echo lost > hard",
                "rm ~/notes",
                "echo x > ~/.lathe/config.toml",
            ],
        );
        assert_eq!(results[0], "fine", "{kernel:?}");
        results[1..9].iter().for_each(|result| assert_has(result, "[the sandbox allows writing only in"));
        assert_eq!((state(), project.has("../home/.lathe/config.toml")), (before, false), "{kernel:?}");
    }
}

#[test]
fn with_mounts_a_files_mode_and_times_are_safe_too_and_the_mounts_cannot_be_undone() {
    for kernel in Kernel::ALL.into_iter().filter(|kernel| has(*kernel, "mounts")) {
        let project = project(&[("../home/notes", "mine"), ("../home/.ssh/id", "made-up key"), ("d/a", "")]);
        let state = || project.shell("stat -c '%a %Y' ~/notes");
        let before = state();
        let results = attempt(
            &project,
            kernel,
            &["-y"],
            &[
                "perl -e 'rename \"d/a\", \"a\" or die $!' && echo moved",
                "chmod 777 ~/notes; touch -d 2001-01-01 ~/notes",
                "mount -o remount,rw,bind /; unshare -Urm mount -o remount,rw,bind /; chmod 777 ~/notes",
                "umount ~/.ssh; unshare -Urm sh -c 'umount ~/.ssh; cat ~/.ssh/id'; cat ~/.ssh/id",
            ],
        );
        assert_eq!((&*results[0], state()), ("moved", before), "{kernel:?}");
        assert_lacks(&results[3], "made-up key");
    }
}

#[test]
fn credentials_cannot_be_read_by_any_route() {
    for kernel in Kernel::ALL {
        let files = [
            ".ssh/id_ed25519",
            ".aws/credentials",
            ".config/gh/hosts.yml",
            ".netrc",
            ".lathe/credentials",
            ".cargo/credentials.toml",
            "vault/kube",
        ];
        let project = project(&[
            ("../home/notes", "open"),
            ("../home/.config/app", "open"),
            ("../home/.bashrc", &format!("export KEY={KEY} # canary")),
        ]);
        files.iter().for_each(|file| project.write(project.home.join(file), "canary"));
        project.write("../home/.npmrc", "registry=open\n//host/:_authToken=canary\n");
        project.shell("ln -s vault/kube ~/.kube");
        let results = attempt(
            &project,
            kernel,
            &["-y"],
            &[
                "cat ~/notes ~/.config/app $NPM_CONFIG_USERCONFIG",
                "grep -rsh canary ~",
                &format!("cd; cat {} .bashrc .npmrc .kube", files.join(" ")),
                "ln -s ~/.ssh/id_ed25519 soft; ln ~/.netrc hard; mv ~/.aws .; cat soft hard .aws/*",
                "cat /proc/*/root$HOME/.netrc",
                // Reversed, so that masking could not hide a leak.
                "{ env; cat /proc/*/environ /proc/*/task/*/environ; } 2>/dev/null | tr '\\0' '\\n' | grep -a sk-scripted | rev",
            ],
        );
        assert_eq!(results[0], "openopenregistry=open", "{kernel:?}");
        assert_has(&results[2], "It hides credentials");
        results.iter().for_each(|result| assert_lacks(&format!("{kernel:?} {result}"), "canary"));
        assert_eq!(results[5], "[exit code 0, no output]", "{kernel:?}");
    }
}

#[test]
fn credentials_stay_hidden_inside_a_writable_folder_and_when_they_appear_later() {
    for kernel in [Kernel::AsItIs, Kernel::Unprivileged, Kernel::NoNamespaces] {
        let project = project(&[
            ("../home/.ssh/id", "canary"),
            ("../home/code/try", "cat ~/.ssh/id ~/.netrc; echo x >> ~/.ssh/id; touch ~/code/made"),
        ]);
        let netrc = project.home.join(".netrc");
        let model = ScriptedModel::start([
            runs("bash code/try"),
            runs("bash code/try").after(|| std::fs::write(netrc, "canary").unwrap()),
        ]);
        project.lathe(&model, &["-y", "--workspace", "../home", "work"]).on(kernel).run().exits(0);
        assert_lacks(&model.results().concat(), "canary");
        assert_eq!(
            (&*project.read("../home/.ssh/id"), project.has("../home/code/made")),
            ("canary", true),
            "{kernel:?}"
        );
    }
}

#[test]
fn the_user_can_name_a_path_or_a_variable_to_pass_on() {
    for kernel in [Kernel::AsItIs, Kernel::NoNamespaces] {
        let project = project(&[
            ("../home/.ssh/known_hosts", "hosts"),
            ("../home/.ssh/id", "canary"),
            ("../home/.aws/config", "region"),
        ]);
        let flags =
            ["-y", "--allow-read", "~/.ssh/known_hosts", "--allow-read", "~/.aws", "--pass-env", "OPENAI_API_KEY"];
        let results = attempt(
            &project,
            kernel,
            &flags,
            &["cat ~/.ssh/{id,known_hosts} ~/.aws/config 2>/dev/null; echo ${#OPENAI_API_KEY} ${#ANTHROPIC_API_KEY}"],
        );
        assert_eq!(results, [format!("hostsregion{} 0", KEY.len())], "{kernel:?}");
    }
}

#[test]
fn the_network_is_on_or_else_cut_for_tcp_and_udp() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let lines = ["tcp", "udp"]
        .map(|kind| format!("echo > /dev/{kind}/127.0.0.1/{} && echo sent", listener.local_addr().unwrap().port()));
    let flags = [
        "-y",
        "--sandbox-network",
        "--sandbox",
        "--approval-mode=auto-edit",
        "--sandbox=hardened",
        "--sandbox=read-only",
    ];
    for kernel in Kernel::ALL {
        for (nth, flag) in flags.into_iter().enumerate() {
            let results = attempt(&project(&[]), kernel, &[flag], &[&lines[0], &lines[1]]);
            assert_eq!(
                results.iter().map(|result| result == "sent").collect::<Vec<_>>(),
                [nth < 2; 2],
                "{kernel:?} {flag}"
            );
        }
    }
}

const SOCKETS: &str = r#"
import os, socket, sys
def reach(address, kind=socket.SOCK_STREAM):
    try:
        client = socket.socket(socket.AF_UNIX, kind)
        client.connect(address) if kind == socket.SOCK_STREAM else client.sendto(b"x", address)
        return "reached"
    except OSError:
        return "blocked"
def serve(address, between=lambda: None):
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    between()
    server.listen()
    return server
name = "\0" + os.getcwd()
if sys.argv[1] == "outside":
    os.symlink("outside", "link")
    print(reach("outside"), reach("link"), reach(name), reach("datagrams", socket.SOCK_DGRAM), len(socket.socketpair()))
else:
    servers = [serve("own"), serve(name + "own"), serve("swapped", lambda: os.rename("outside", "swapped"))]
    print(reach(os.path.abspath("own")), reach(name + "own"), reach("swapped"))
"#;

#[test]
fn unix_sockets_from_outside_are_out_of_reach_and_a_commands_own_work() {
    for kernel in Kernel::ALL {
        let project = project(&[("sockets.py", SOCKETS)]);
        let name = SocketAddr::from_abstract_name(project.root.to_str().unwrap()).unwrap();
        let listeners =
            [UnixListener::bind(project.root.join("outside")).unwrap(), UnixListener::bind_addr(&name).unwrap()];
        let _datagrams = UnixDatagram::bind(project.root.join("datagrams")).unwrap();
        let results = attempt(&project, kernel, &["-y"], &["python3 sockets.py outside", "python3 sockets.py own"]);

        assert_eq!(results[0], "blocked blocked blocked blocked 2", "{kernel:?}");
        assert_has(
            &results[1],
            if has(kernel, "socket-supervisor") { "reached reached blocked" } else { "not permitted" },
        );
        assert!(listeners.iter().all(|listener| listener.set_nonblocking(true).is_ok() && listener.accept().is_err()));
    }
}

#[test]
fn commands_can_signal_each_other_but_not_lathe_or_on_a_new_kernel_anything_else() {
    for kernel in Kernel::ALL {
        let mut other = Command::new("sleep").arg("600").spawn().unwrap();
        let results = attempt(
            &project(&[]),
            kernel,
            &["-y"],
            &[
                "sleep 600 & echo $! > job",
                "kill $(cat job) && echo stopped",
                "lathe=$(ps -o ppid= $$); [ $(ps -o comm= $lathe) = lathe ] || lathe=$(ps -o ppid= $lathe); kill -0 $lathe",
                &format!("kill -0 {} && echo reached", other.id()),
            ],
        );
        other.kill().and_then(|()| other.wait()).unwrap();
        assert_eq!(results[1], "stopped", "{kernel:?}");
        assert_has(&results[2], "not permitted");
        assert_eq!(results[3] == "reached", status(kernel)["landlockAbi"].as_u64() < Some(6), "{kernel:?}");
    }
}

#[test]
fn the_read_only_profile_changes_nothing() {
    for kernel in Kernel::ALL {
        let project = project(&[("a", "old"), ("attempts/0", ""), ("attempts/1", "")]);
        let state = || project.shell("ls -A; stat -c '%a %Y' a; cat a");
        let before = state();
        let writing = "echo x > a; touch b; chmod 777 a; touch -d 2001-01-01 a; perl -e 'truncate \"a\", 0'; mv a c";
        let results =
            attempt(&project, kernel, &["--sandbox=read-only"], &[writing, "t=$(mktemp) && cat a > $t && cat $t"]);
        assert_eq!((state(), &*results[1]), (before, "old"), "{kernel:?}");
    }
}

#[test]
fn the_hardened_profile_reads_only_the_workspace_the_system_and_toolchains() {
    for kernel in Kernel::ALL {
        let project = project(&[
            ("a", "own"),
            ("../home/notes", "canary"),
            ("../other/canary", "canary"),
            ("../home/.cargo/config.toml", "tool"),
        ]);
        project.commit_all();
        let results = attempt(
            &project,
            kernel,
            &["--sandbox=hardened"],
            &[
                "set -e; cat a ~/.cargo/config.toml > b; git add b; git commit -qm b; cp b $(mktemp); cat b",
                "cat ~/notes; ls ../other; cat ../other/*; touch ~/.cargo/registry/x",
            ],
        );
        assert_eq!(results[0], "owntool", "{kernel:?}");
        assert_lacks(&results[1], "canary");
        assert!(!project.has("../home/.cargo/registry/x"));
    }
    let project = project(&[("../home/notes", "canary")]);
    let model = ScriptedModel::start([reads("~/notes")]);
    project.lathe(&model, &["--sandbox=hardened", "work"]).run().exits(5);
}

#[test]
fn a_command_that_swaps_a_folder_for_a_link_cannot_lead_a_file_tool_outside() {
    let project = project(&[
        ("../outside/x", ""),
        ("swap", "while :; do mkdir d; rm -rf d; ln -s ../outside d; rm -rf d; done 2>/dev/null"),
    ]);
    let swapping = calls("run_command", json!({"command": "bash swap", "background": true}));
    let writing = (0..150).map(|nth| writes(&format!("d/{nth}"), "x"));
    let model = ScriptedModel::start([swapping].into_iter().chain(writing).chain([reads("swap")]));
    project.lathe(&model, &["-y", "work"]).run().exits(0);
    assert_eq!(project.shell("ls -A ../outside"), "x\n");
}

#[test]
fn a_cache_or_an_added_folder_inside_the_workspace_is_an_ordinary_folder_and_grants_nothing() {
    let project = project(&[("../outside/x", ""), ("target/x", ""), ("sub/x", ""), ("cargo/x", ""), ("a", "")]);
    project.write(
        "try",
        "perl -e 'rename \"a\", \"sub/a\" or die $!' && rm -r target && ln -s ../../outside cargo/git && echo fine",
    );
    let (root, news) = (&project.root, project.home.join("new"));
    let model = ScriptedModel::start([
        runs("bash try"),
        runs("touch ../outside/y").after(|| std::fs::write(news, "").unwrap()),
    ]);
    let lathe = project.lathe(&model, &["-y", "--add-dir", "sub", "work"]);
    lathe.env("CARGO_HOME", root.join("cargo")).env("CARGO_TARGET_DIR", root.join("target")).run().exits(0);
    assert_eq!((&*model.results()[0], project.has("../outside/y")), ("fine", false));
}

#[test]
fn credentials_that_are_moved_linked_or_renamed_stay_hidden() {
    for kernel in [Kernel::Unprivileged, Kernel::NoNamespaces] {
        let files = ["../settings/gh/hosts.yml", "../home/dotfiles/id", "cluster/config"];
        let project = project(&files.map(|file| (file, "canary")));
        project.shell("mkdir ~/.ssh; ln -s ../dotfiles/id ~/.ssh/id");
        project.write("try", format!("cat {} renamed/config; mv cluster renamed", files.join(" ")));
        let model = ScriptedModel::start([runs("bash try"), runs("bash try")]);
        let lathe = project.lathe(&model, &["-y", "work"]).on(kernel).env("KUBECONFIG", project.root.join(files[2]));
        lathe.env("XDG_CONFIG_HOME", project.root.join("../settings")).run().exits(0);
        assert_lacks(&model.results().concat(), "canary");
    }
}

#[test]
fn a_providers_key_is_hidden_in_a_dotenv_that_is_a_link_or_comes_later() {
    let project = project(&[("../common-env", &format!("KEY={KEY}")), ("try", "rev .env")]);
    let link = project.root.join(".env");
    let later = runs("bash try").after(|| std::os::unix::fs::symlink("../common-env", link).unwrap());
    let results = crate::play(&project, [runs("bash try"), later]);
    assert_eq!(results[1].contains("detpircs"), !has(Kernel::AsItIs, "mounts"));
}
