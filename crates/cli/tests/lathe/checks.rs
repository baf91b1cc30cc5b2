//! `run_tests` and `get_diagnostics`, with the real toolchains and in the sandbox.

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, project};

const CRATE: &str = "[package]\nname = \"shop\"\nedition = \"2024\"\n";

fn tests(arguments: Value) -> Reply {
    calls("run_tests", arguments)
}

fn diagnostics(path: &str) -> Reply {
    calls("get_diagnostics", json!({"path": path}))
}

/// In the default mode, with nobody to approve anything.
#[track_caller]
fn play(project: &Project, script: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let model = ScriptedModel::start(script);
    project.lathe(&model, &["Check it."]).with_toolchains().run().exits(0);
    model.results()
}

#[track_caller]
fn assert_has_all(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert_has(text, part));
}

#[test]
fn cargo() {
    let source = "/// ```\n/// assert_eq!(shop::add(1, 1), 2);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { let unused = 1; a + b }\n\
        #[test] fn good() {}\n#[test] #[cfg_attr(all(), ignore)] fn later() {}\n\
        #[test] fn bad() { println!(\"test result: ok. 9 passed\"); assert_eq!(add(1, 1), 3, \"the sum\") }\n";
    let project = project(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"shop\"]\nresolver = \"3\"\n"),
        ("shop/Cargo.toml", CRATE),
        ("api/go.mod", "module api"),
        ("shop/src/lib.rs", source),
        ("shop/tests/crash.rs", "#[test] fn dies() { std::process::abort() }\n"),
    ]);
    let lib = project.root.join("shop/src/lib.rs");
    let script = [
        tests(json!({})),
        tests(json!({"filter": "good"})),
        tests(json!({"filter": "no such; touch ran"})),
        tests(json!({"list": true, "path": "shop/tests/crash.rs"})),
        diagnostics("shop/src/lib.rs"),
        diagnostics("").after(|| std::fs::write(lib, "pub fn add() -> i32 { \"x\" }\n").unwrap()),
        tests(json!({})),
    ];
    let results = play(&project, script);
    assert_has_all(
        &results[0],
        &[
            "2 passed, 2 failed, 1 skipped. It was cut short, so others may not have run.\nFAILED bad\n",
            "src/lib.rs:7:",
            "the sum",
            "SIGABRT",
        ],
    );
    assert!(results[1].starts_with("1 passed, 0 failed, 0 skipped.\n[`cargo test"), "{}", results[1]);
    assert_has(&results[1], "may not cover the projects in api;");
    assert!(results[2].starts_with("No test is known to have run.") && !project.has("ran"));
    assert_has(&results[3], "1 listed:\ndies\n");
    assert_has(&results[4], "Errors: 0. Warnings: 1.\nshop/src/lib.rs:4:41 warning unused variable");
    assert_has(&results[5], "Errors: 1. Warnings: 0.\nshop/src/lib.rs:1:23 error [E0308]: mismatched types");
    assert_has_all(&results[6], &["No test is known to have run.", "mismatched types"]);
}

#[test]
fn go() {
    let file = "package a\nimport \"testing\"\nfunc TestGood(t *testing.T) {}\nfunc TestLater(t *testing.T) { t.Skip() }\n\
        func TestBad(t *testing.T) { t.Run(\"x\", func(t *testing.T) { t.Errorf(\"got 2\") }); t.Run(\"(y)\", func(t *testing.T) {}) }\n";
    let project = project(&[
        ("go.mod", "module example.com/shop\ngo 1.21\n"),
        ("a/a_test.go", file),
        ("b/b.go", "package b\nfunc F() int { return \"x\" }\n"),
        (
            "c/c_test.go",
            "package c\nimport \"testing\"\nfunc TestDies(t *testing.T) { go panic(\"no stock\"); select {} }\n",
        ),
    ]);
    let script = [
        tests(json!({})),
        tests(json!({"path": "a/a_test.go", "filter": "Good"})),
        tests(json!({"path": "a", "list": true})),
        diagnostics("b/b.go"),
        tests(json!({"path": "a", "filter": "TestBad/typo"})),
        tests(json!({"path": "a", "filter": "example.com/shop/a: TestBad/(y)"})),
    ];
    let results = play(&project, script);
    let failures = [
        "shop/a: TestBad/x\n      a_test.go:5: got 2",
        "FAILED example.com/shop/b\n",
        "cannot use",
        "TestDies\n  panic: no stock",
    ];
    assert_has_all(&results[0], &[&["2 passed, 3 failed, 1 skipped."][..], &failures].concat());
    assert_has(&results[1], "1 passed, 0 failed, 0 skipped.");
    assert_has(&results[2], "3 listed:\nTestGood\nTestLater\nTestBad\n");
    assert_has_all(
        &results[3],
        &["Errors: 1. Warnings: 0.\nb/b.go:2:23 error cannot use \"x\"", "`go vet ./b`, gopls]"],
    );
    assert_has(&results[4], "No test is known to have run.");
    assert_has(&results[5], "1 passed, 0 failed");
}

#[test]
fn pytest_ruff_mypy_and_pyright() {
    let file = "import os\nimport pytest\ndef test_good(): pass\n@pytest.mark.parametrize('a', ['x - y'])\ndef test_bad(a):\n    \
        assert 1 + 1 == 3\n@pytest.mark.skip\ndef test_later(): pass\n@pytest.fixture\ndef stock(): raise ValueError('none')\n\
        def test_set_up(stock): pass\ncount: int = 'a'\ndef untyped(): return 1 + 'a'\n";
    let settings = "[tool.ruff]\nfix = true\nlint.select = [\"F\"]\n[tool.mypy]\nfiles = [\"fine.py\"]\n[tool.pytest.ini_options]\naddopts = \"-qq --color=yes\"\n";
    let project = project(&[("api/pyproject.toml", settings), ("api/my tests/test_a.py", file), ("api/fine.py", "")]);
    let script = [
        tests(json!({})),
        tests(json!({"path": "api/my tests", "filter": "good or later"})),
        tests(json!({"list": true})),
        diagnostics("api/my tests/test_a.py"),
        tests(json!({"filter": "my tests/test_a.py::test_bad[x - y]"})),
        diagnostics("api"),
    ];
    let results = play(&project, script);
    let bad = "FAILED my tests/test_a.py::test_bad[x - y]\n  my tests/test_a.py:6: in test_bad";
    assert_has_all(
        &results[0],
        &["1 passed, 2 failed, 1 skipped.\nFAILED my tests/test_a.py::test_set_up\n", bad, "in ./api]"],
    );
    assert_has(&results[1], "1 passed, 0 failed, 1 skipped.");
    assert_has(&results[2], "4 listed:\nmy tests/test_a.py::test_good\n");
    let from_each = [
        "api/my tests/test_a.py:1:8 error F401",
        "test_a.py:12:14 error Incompatible types",
        "test_a.py:13:23 error Operator",
    ];
    assert_has_all(&results[3], &from_each);
    assert_has(&results[4], "0 passed, 1 failed");
    assert_has(&results[5], "Errors: 1.");
    assert_eq!(project.read("api/my tests/test_a.py"), file);
}

#[test]
fn jest_and_vitest() {
    let file = "describe('cart', () => {\n test('good (1+1)', () => {})\n test('bad', () => { expect(2).toBe(3) })\n test.skip('later', () => {})\n})";
    for (name, script, listed) in
        [("jest", "true && jest --colors", "a.test.js"), ("vitest", "vitest run --globals", "a.test.js > cart > bad")]
    {
        let manifest = json!({"scripts": {"test": script}}).to_string();
        let project = project(&[("package.json", &manifest), ("a.test.js", file), ("[b].test.js", "require('nope')")]);
        project.write("vitest.config.mjs", "export default { test: { globals: true } }");
        let script = [
            tests(json!({})),
            tests(json!({"path": "a.test.js", "filter": "a.test.js > cart > good (1+1)"})),
            tests(json!({"path": "a.test.js", "list": true})),
            tests(json!({"path": "[b].test.js"})),
        ];
        let results = play(&project, script);
        let parts = [
            "1 passed, 2 failed, 1 skipped.",
            "FAILED a.test.js: cart bad\n",
            "a.test.js:3:",
            "FAILED [b].test.js\n",
            "module 'nope'",
        ];
        assert_has_all(&results[0], &parts);
        ["node_modules", "\u{1b}"].iter().for_each(|noise| assert_lacks(&results[0], noise));
        assert_has(&results[1], "1 passed, 0 failed, 2 skipped.");
        assert_has_all(&results[2], &["listed:\n", listed, name]);
        assert_has(&results[3], "0 passed, 1 failed");
    }
}

#[test]
fn vitest_errors_outside_any_test_are_failures() {
    let file =
        "test('good', async () => { Promise.reject(new Error('boom')); await new Promise(done => setTimeout(done)) })";
    let project = project(&[("package.json", r#"{"scripts": {"test": "vitest --globals"}}"#), ("a.test.js", file)]);
    assert_has(
        &play(&project, [tests(json!({}))])[0],
        "1 passed, 1 failed, 0 skipped.\nFAILED Unhandled Rejection\n  Error: boom",
    );
}

#[test]
fn tsc_also_through_references_and_servers_where_no_project_is() {
    let project = project(&[
        ("web/tsconfig.json", r#"{"files": [], "references": [{"path": "./tsconfig.app.json"}]}"#),
        ("web/tsconfig.app.json", r#"{"compilerOptions": {"noEmit": true, "types": []}, "include": ["src"]}"#),
        ("web/src/a (1).ts", "let a = {x: {y: 1}};\nlet b: {x: {y: string}} = a;\n"),
        ("web/extra/b.ts", "let broken: number = '';"),
        ("loose/bad.c", "int main(void) { return missing; }\n"),
        ("loose/good.c", "int main(void) { return 0; }\n"),
        ("loose/bad.ts", "export const count: number = 'a';\n"),
    ]);
    let results = play(
        &project,
        ["", "loose/bad.c", "loose/good.c", "loose/bad.ts", "loose", "../home", "web/extra"].map(diagnostics),
    );
    assert_has_all(
        &results[0],
        &["Errors: 1. Warnings: 0.\nweb/src/a (1).ts:2:5 error TS2322", "'x.y' are incompatible"],
    );
    assert_has(&results[1], "loose/bad.c:1:25 error Use of undeclared identifier 'missing'");
    assert_eq!(results[2], "No errors or warnings.\n[from clangd]");
    assert_has(&results[3], "loose/bad.ts:1:14 error Type 'string' is not assignable");
    assert_has(&results[4], "No compiler or linter");
    assert_has(&results[5], "the workspace has no");
    assert_has(&results[6], "covers no file there");
}

/// With an adapter of its own, so that it needs no package.
#[test]
fn dotnet() {
    let manifest = r#"<Project Sdk="Microsoft.NET.Sdk">
      <PropertyGroup>
        <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
        <IsTestProject>true</IsTestProject>
        <GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
      </PropertyGroup>
      <ItemGroup>
        <Reference Include="$(MSBuildExtensionsPath)testhost.dll" />
        <Reference Include="$(MSBuildExtensionsPath)Microsoft.VisualStudio.TestPlatform.ObjectModel.dll" />
      </ItemGroup>
    </Project>"#;
    let adapter = r#"using System; using System.Collections.Generic; using System.Linq;
    using Microsoft.VisualStudio.TestPlatform.ObjectModel;
    using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
    using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;
    [DefaultExecutorUri("executor://shop"), ExtensionUri("executor://shop")]
    public class Adapter : ITestDiscoverer, ITestExecutor {
      static IEnumerable<TestCase> Cases(IEnumerable<string> sources) => new[] {"Passed", "Failed", "Skipped"}
        .Select(name => new TestCase("Cart." + name, new Uri("executor://shop"), sources.First()));
      public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext c, IMessageLogger l, ITestCaseDiscoverySink sink) {
        foreach (var test in Cases(sources)) sink.SendTestCase(test);
      }
      public void RunTests(IEnumerable<string> sources, IRunContext c, IFrameworkHandle h) => RunTests(Cases(sources), c, h);
      public void RunTests(IEnumerable<TestCase> tests, IRunContext c, IFrameworkHandle h) {
        foreach (var test in tests) h.RecordResult(new TestResult(test) {
          Outcome = Enum.Parse<TestOutcome>(test.FullyQualifiedName[5..]), Duration = TimeSpan.FromMilliseconds(12), ErrorMessage = "Got 2",
        });
      }
      public void Cancel() { int unused; }
    }"#;
    let no_packages = "<configuration><packageSources><clear /></packageSources></configuration>";
    let project =
        project(&[("Shop.TestAdapter.csproj", manifest), ("Adapter.cs", adapter), ("nuget.config", no_packages)]);
    let broken = project.root.join("Broken.cs");
    let script = [
        tests(json!({})),
        tests(json!({"list": true})),
        diagnostics("").after(|| std::fs::write(broken, "class Broken { int F() => missing; }").unwrap()),
    ];
    let model = ScriptedModel::start(script);
    project.lathe(&model, &["-y", "Check it."]).with_toolchains().env("LANG", "de_DE.UTF-8").run().exits(0);
    let results = model.results();
    assert_has(&results[0], "1 passed, 1 failed, 1 skipped.\nFAILED Cart.Failed\n     Got 2\n[");
    assert_has(&results[1], "3 listed:\nCart.Passed\n");
    assert_has_all(&results[2], &["Errors: 1. Warnings: 1.\nBroken.cs:1:27 error CS0103", "never used\n[from"]);
}

#[test]
fn they_are_offered_where_they_apply_and_pass_the_gate_as_commands() {
    let offered = |project: &Project, flags: &[&str]| {
        let model = ScriptedModel::start([]);
        project.lathe(&model, &[flags, &["Hello."]].concat()).run().exits(0);
        ["run_tests", "get_diagnostics", "workspace_graph"]
            .map(|name| model.last_request().text().contains(&format!("- {name}:")))
    };
    let project = project(&[]);
    assert_eq!(offered(&project, &[]), [false; 3]);
    project.write("Cargo.toml", CRATE);
    project.write("src/lib.rs", "#[test] fn leaves() { std::fs::write(\"../left\", \"\").unwrap() }");
    assert_eq!(offered(&project, &[]), [true; 3]);
    assert_eq!(offered(&project, &["--disallowed-tools", "bash"]), [false, false, true]);
    assert_has(&play(&project, [tests(json!({}))])[0], "0 passed, 1 failed");
    assert!(!project.has("../left"));

    let model = ScriptedModel::start([tests(json!({}))]);
    let mut terminal = Terminal::open(project.lathe(&model, &["--approval-mode", "bypass", "-i", "Test it."]));
    terminal.wait_for("Run this with no sandbox?");
    assert_has(&terminal.screen(), "cargo test --no-fail-fast");
    terminal.press(keys::ESC);

    project.write(project.home.join(".lathe/config.toml"), "deny_commands = [\"cargo\"]");
    let model = ScriptedModel::start([diagnostics("")]);
    project.lathe(&model, &["-y", "Check it."]).run().exits(5);
    assert_has(&model.results()[0], "deny rule `cargo`");
}

#[test]
fn a_server_that_dies_is_no_clean_bill() {
    let project = project(&[("a.c", "int a;\n")]);
    project.write(project.home.join("bin/clangd"), "#!/bin/sh\necho broken\n");
    project.shell("chmod +x ~/bin/clangd");
    let model = ScriptedModel::start([diagnostics("a.c")]);
    project.lathe(&model, &["-y", "Check it."]).env("PATH", project.home.join("bin")).run().exits(0);
    assert_eq!(model.results(), ["Not all could be checked.\nclangd failed: it ended before it had answered"]);
}

#[test]
fn the_graph_has_the_references_of_each_ecosystem_and_callers() {
    let project = project(&[
        (
            "rs/app/Cargo.toml",
            "[package]\nname = 'app'\n[dependencies]\nlog = '1'\n[target.'cfg(unix)'.dependencies]\nc = { package = 'core', path = '../core' }",
        ),
        ("rs/core/Cargo.toml", "\u{feff}[package]\r\nname = 'core'\r\n"),
        ("rs/log/Cargo.toml", "[package]\nname = 'log'"),
        ("js/site/package.json", r#"{"name": "site", "dependencies": {"@shop/ui": "workspace:*", "core": "1"}}"#),
        ("js/ui/package.json", r#"{"name": "@shop/ui"}"#),
        ("js/broken/package.json", "{"),
        (
            "net/Web/Web.csproj",
            r#"<Project><!-- <ProjectReference Include="..\Old\Old.csproj"/> --><ItemGroup><ProjectReference Include="..\data\Data.csproj"/></ItemGroup></Project>"#,
        ),
        ("net/Data/Data.csproj", "<Project/>"),
        ("net/Old/Old.csproj", "<Project/>"),
        ("go/go.mod", "module example.com/shop // ours\n"),
        (
            "go/main.go",
            "package main\nimport (\n\t\"fmt\"\n\t\"example.com/shop/tax\"\n)\nfunc main() { total(); Other.Rate() }\nfunc total() { fmt.Print(tax.Rate()) }\n",
        ),
        ("go/tax/tax.go", "package tax\nfunc Rate() int { return 1 }\n"),
    ]);
    let arguments = [json!({}), json!({"project": "CORE"}), json!({"callers_of": "tax.Rate"})];
    let results = crate::play(&project, arguments.map(|arguments| calls("workspace_graph", arguments)));
    let references = [
        "app (Cargo, rs/app/Cargo.toml)\n  uses: core\n",
        "site (npm, js/site/package.json)\n  uses: @shop/ui\n",
        "Web (.NET, net/Web/Web.csproj)\n  uses: Data\n",
        "example.com/shop (Go, ./go)\n  uses: example.com/shop/tax\n",
    ];
    assert_has_all(&results[0], &references);
    assert_eq!(results[1], "core (Cargo, rs/core/Cargo.toml)\n  used by: app\n");
    assert_eq!(results[2], "Callers, by the name alone:\ngo/main.go:7 total\n  called by: main\n");
}
