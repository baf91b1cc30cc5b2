use crate::Language;

/// `symbols` has `kind parent.name:lines(calls)` for each.
#[track_caller]
fn check(path: &str, source: &str, purpose: &str, imports: &[&str], symbols: &[&str]) {
    for text in [source.to_owned(), source.replace('\n', "\r\n")] {
        let outline = Language::of(path).unwrap().outline(&text).unwrap();
        let describe = |symbol: &crate::Symbol| {
            let parent = symbol.parent.as_ref().map(|parent| format!("{parent}.")).unwrap_or_default();
            format!(
                "{} {parent}{}:{}-{}({})",
                symbol.kind,
                symbol.name,
                symbol.line,
                symbol.end_line,
                symbol.calls.join(" ")
            )
        };
        assert_eq!(Vec::from_iter(outline.symbols.iter().map(describe)), symbols);
        assert_eq!(outline.imports, imports);
        assert_eq!((outline.likely_purpose(), outline.has_errors), (purpose, false));
    }
}

#[test]
fn rust() {
    let source = "//! Carts. More.\npub(crate) use crate::money::Cents;\nconst MAX: u8 = 1;\nstruct Cart<T>(T);\nimpl<T> Sum for Cart<T> {\n    \
        #[inline]\n    fn total(&self) -> u8 {\n        const LOCAL: u8 = 1;\n        println!(); self.items().sum::<u8>()\n    }\n}\nmod other;\n";
    let symbols =
        ["constant MAX:3-3()", "struct Cart:4-4()", "impl Cart:5-11()", "function Cart.total:7-10(println sum items)"];
    check("a.rs", source, "Carts.", &["crate::money::Cents"], &symbols);
}

#[test]
fn python() {
    let source = "#!/usr/bin/env python\n\"\"\"Carts\nand sums.\"\"\"\nfrom .money import Cents\nMAX = 1\nclass Cart:\n    @property\n    \
        def total(self):\n        part = self.items()\n        return sum(part)\n";
    check(
        "a.py",
        source,
        "Carts and sums.",
        &[".money import Cents"],
        &["constant MAX:5-5()", "class Cart:6-10()", "function Cart.total:8-10(items sum)"],
    );
}

#[test]
fn javascript() {
    let source = "// Copyright nobody\n\n/** Carts. */\nconst money = require('./money');\nclass Cart {\n  total() { const part = 1; return new Sum(add(part)) }\n}\n\
        exports.load = function () { fetch() };\n";
    let symbols = [
        "constant money:4-4(require)",
        "class Cart:5-7()",
        "method Cart.total:6-6(Sum add)",
        "function load:8-8(fetch)",
    ];
    check("a.js", source, "Carts.", &["./money"], &symbols);
}

#[test]
fn typescript() {
    let source = "import type { Cents } from './money'\nexport * from \"./tax\"\nexport interface Item { price(): Cents }\ntype Id = string\n\
        /**\n * Adds up.\n * @param items all\n */\nexport const total = <T,>(items: T[]) => {\n  return sum<T>(items)\n}\n";
    let symbols = ["interface Item:3-3()", "method Item.price:3-3()", "type Id:4-4()", "function total:9-11(sum)"];
    ["a.ts", "a.TSX"].iter().for_each(|path| check(path, source, "Adds up.", &["./money", "./tax"], &symbols));
}

#[test]
fn go() {
    let source = "//go:build linux\n\n// Package cart adds up.\npackage cart\nimport m \"shop/money\"\nconst Max = 1\ntype Cart[T any] struct{}\n\
        func (c *Cart[T]) Total() int {\n\tvar part int\n\treturn m.Sum(part)\n}\n";
    check(
        "a.go",
        source,
        "Package cart adds up.",
        &["shop/money"],
        &["constant Max:6-6()", "type Cart:7-7()", "method Cart.Total:8-11(Sum)"],
    );
}

#[test]
fn java() {
    let source = "package shop;\nimport static shop.Money.add;\n/** A cart. */\n@Entity\npublic class Cart {\n  Cart() {}\n  @Override\n  \
        int total() { return items.sum(new Tax<>()); }\n}\n";
    check(
        "A.java",
        source,
        "A cart.",
        &["shop.Money.add"],
        &["class Cart:5-9()", "constructor Cart.Cart:6-6()", "method Cart.total:8-8(sum Tax)"],
    );
}

#[test]
fn kotlin() {
    let source = "import shop.Money\n\n/** A cart. */\nclass Cart {\n    val size = 1\n    fun total(): Int {\n        val part = load()\n        \
        return part.sum()\n    }\n}\nobject Empty\n";
    let symbols =
        ["class Cart:4-10()", "property Cart.size:5-5()", "function Cart.total:6-9(load sum)", "object Empty:11-11()"];
    check("a.kt", source, "A cart.", &["shop.Money"], &symbols);
}

#[test]
fn c_sharp() {
    let source = "using Shop.Money;\nnamespace Shop;\n/// <summary>\n/// A cart.\n/// </summary>\npublic class Cart {\n  public int Size { get; }\n  \
        [Pure]\n  public int Total() => Items.Sum<int>(new Tax());\n}\n";
    check(
        "A.cs",
        source,
        "A cart.",
        &["Shop.Money"],
        &["class Cart:6-10()", "property Cart.Size:7-7()", "method Cart.Total:9-9(Sum Tax)"],
    );
}

#[test]
fn c() {
    let source = "/* Carts. */\n#include <stdio.h>\n#include \"money.h\"\n#define MAX 1\nstruct cart { int size; };\ntypedef struct { int a; } tax_t;\n\
        static int *total(struct cart *cart)\n{\n\treturn cart->sum(add(1));\n}\n";
    let symbols = ["macro MAX:4-4()", "struct cart:5-5()", "type tax_t:6-6()", "function total:7-10(sum add)"];
    check("a.c", source, "Carts.", &["stdio.h", "money.h"], &symbols);
}

#[test]
fn cpp() {
    let source = "#include <vector>\nnamespace shop {\n// A cart.\nclass Cart {\n  int size() { return 1; }\n};\n}\nconst int &Cart::total() const {\n  \
        return std::sum<int>(items());\n}\n";
    let symbols = [
        "namespace shop:2-7()",
        "class shop.Cart:4-6()",
        "function Cart.size:5-5()",
        "function Cart.total:8-10(sum items)",
    ];
    check("a.cpp", source, "A cart.", &["vector"], &symbols);
}

#[test]
fn swift() {
    let source = "import Money\n/// A cart.\nstruct Cart {\n  var size = 1\n  func total() -> Int {\n    let part = load()\n    return part.sum()\n  }\n}\n\
        protocol Priced {}\n";
    let symbols = [
        "struct Cart:3-9()",
        "property Cart.size:4-4()",
        "function Cart.total:5-8(load sum)",
        "protocol Priced:10-10()",
    ];
    check("a.swift", source, "A cart.", &["Money"], &symbols);
}

#[test]
fn ruby() {
    let source = "# frozen_string_literal: true\n\nrequire_relative 'money'\nmodule Shop\n  # A cart.\n  class Cart\n    MAX = 1\n    def empty?\n      \
        part = items.count(1)\n    end\n  end\nend\n";
    let symbols =
        ["module Shop:4-12()", "class Shop.Cart:6-11()", "constant Cart.MAX:7-7()", "method Cart.empty?:8-10(count)"];
    check("a.rb", source, "A cart.", &["money"], &symbols);
}

#[test]
fn php() {
    let source = "<?php\nuse Shop\\Money;\nrequire_once 'tax.php';\n/** A cart. */\nclass Cart {\n  const MAX = 1;\n  public function total(): int {\n    \
        return $this->sum(Tax::rate(), round(1));\n  }\n}\n";
    let symbols = ["class Cart:5-10()", "constant Cart.MAX:6-6()", "method Cart.total:7-9(sum rate round)"];
    check("a.php", source, "A cart.", &["Shop\\Money", "tax.php"], &symbols);
}

#[test]
fn only_an_error_that_is_new_counts_and_deep_nesting_is_no_trouble() {
    let (python, good, bad) = (Language::of("a.py").unwrap(), "a = 1\nb = f(2)\n", "a = 1\nb = f(2))\n");
    assert_eq!(
        [(good, bad), (bad, bad), (good, good)].map(|(before, after)| python.broken_by_edit(before, after)),
        [Some(2), None, None]
    );
    assert!(python.outline(&format!("a = {}1{}", "f(".repeat(20_000), ")".repeat(20_000))).is_some());
}

#[test]
fn a_purpose_is_found_in_a_bare_block_and_under_a_title() {
    check("a.rs", "/* Copyright them. */\n\n/*!\nFinds files.\n\nMore.\n*/\n", "Finds files.", &[], &[]);
    check("a.py", "\"\"\"\nshop.cart\n~~~~~~~~~\n\nAdds up.\n\"\"\"\n", "Adds up.", &[], &[]);
}
