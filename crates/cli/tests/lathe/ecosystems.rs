//! Real toolchains under `-y`. Their packages are local, so that the tests need no network.

use lathe_testkit::*;

use crate::{assert_has, project};

fn run(project: &Project, kernel: Kernel, workspace: &str, line: &str) -> String {
    let model = ScriptedModel::start([runs(&format!("{line} && echo it worked"))]);
    project.lathe(&model, &["-y", "--workspace", workspace, "work"]).on(kernel).with_cargo().run().exits(0);
    let result = model.results().remove(0);
    assert_has(&result, "it worked");
    result
}

#[test]
fn cargo_builds_and_tests() {
    for kernel in [Kernel::Unprivileged, Kernel::NoNamespaces, Kernel::Abi(1, true)] {
        let project = project(&[
            ("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2024\"\n"),
            ("src/lib.rs", "#[test] fn passes() {}"),
        ]);
        if kernel != Kernel::Abi(1, true)
            || project.ask(&["sandbox", "--json"]).json()["mechanisms"].to_string().contains("mounts")
        {
            assert_has(&run(&project, kernel, ".", "cargo test"), "1 passed");
        }
    }
}

#[test]
fn npm_installs_and_tests() {
    for kernel in [Kernel::Unprivileged, Kernel::NoNamespaces] {
        let project = project(&[
            (
                "package.json",
                r#"{"scripts": {"test": "node -p 'require(`dep`)'"}, "dependencies": {"dep": "file:../dep.tgz"}}"#,
            ),
            ("../package/package.json", r#"{"name": "dep", "version": "1.0.0"}"#),
            ("../package/index.js", "module.exports = 'from the package'"),
        ]);
        project.shell("cd ..; tar czf dep.tgz package");
        assert_has(
            &run(
                &project,
                kernel,
                ".",
                "npm install --offline --no-audit --no-update-notifier && npm test --no-update-notifier",
            ),
            "from the package",
        );
    }
}

#[test]
fn python_tests_in_a_new_virtual_environment() {
    let test = "import multiprocessing as m, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        with m.Pool(1) as pool: self.assertEqual(pool.map(abs, [-1]), [1])\n";
    for kernel in [Kernel::Unprivileged, Kernel::NoNamespaces] {
        let project = project(&[("test_a.py", test)]);
        assert_has(
            &run(&project, kernel, ".", "python3 -m venv --without-pip .venv && .venv/bin/python -m unittest"),
            "Ran 1 test",
        );
    }
}

#[test]
fn process_pools_work_in_the_strict_profiles_and_the_private_temp_folder_is_removed() {
    for profile in ["--sandbox=read-only", "--sandbox=hardened"] {
        let line = "python3 -c 'import multiprocessing as m; m.Pool(1).map(abs, [1])' && echo $TMPDIR";
        let results = crate::sandbox::attempt(
            &project(&[]),
            Kernel::Unprivileged,
            &[profile],
            &[&format!("PATH=/usr/bin:$PATH; {line}")],
        );
        assert!(results[0].starts_with("/tmp/lathe-") && !std::path::Path::new(&results[0]).exists(), "{results:?}");
    }
}

#[test]
fn git_commits_in_a_repository_a_subfolder_and_a_linked_worktree() {
    for kernel in Kernel::ALL {
        let project = project(&[("sub/a", "")]);
        project.commit_all();
        project.shell("git worktree add -q ../linked");
        for workspace in [".", "sub", "../linked"] {
            run(&project, kernel, workspace, "echo x >> new && git add new && git commit -qm $PWD");
        }
        project.write(
            "../linked/plant",
            "echo x > ../work/.git/hooks/pre-commit; echo x > ../work/sub/a; git config core.fsmonitor x; true",
        );
        run(&project, kernel, "../linked", "bash plant");
        let found = project.shell("git log --all --oneline | wc -l; cat sub/a; ls .git/hooks | grep -v sample || git config core.fsmonitor || true");
        assert_eq!(found, "4\n", "{kernel:?}");
    }
}
