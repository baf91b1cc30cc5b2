//! What the highlighter knows of each language.

pub struct Language {
    /// As fences and file endings have them.
    pub names: &'static str,
    pub keywords: &'static str,
    pub comments: &'static [&'static str],
    /// Each opens something that can span lines, and closes it. A comment is the one whose marks differ.
    pub long: &'static [(&'static str, &'static str)],
    pub quotes: &'static str,
    pub shape: Shape,
}

#[derive(PartialEq)]
pub enum Shape {
    Code,
    /// A single quote opens a string only around one character.
    WithLifetimes,
    AnyCase,
    Shell,
    /// Keys and values.
    Data,
    Tags,
    Diff,
}

const BLOCK: (&str, &str) = ("/*", "*/");
const TRIPLE: (&str, &str) = ("\"\"\"", "\"\"\"");
const C_LIKE: Language =
    Language { names: "", keywords: "", comments: &["//"], long: &[BLOCK, TRIPLE], quotes: "\"'", shape: Shape::Code };
const SCRIPT: Language = Language { comments: &["#"], long: &[], ..C_LIKE };

const LANGUAGES: &[Language] = &[
    Language {
        names: "rust rs",
        keywords: "as async await break const continue crate dyn else enum extern fn for if impl in let loop match mod \
            move mut pub ref return self static struct super trait type unsafe use where while",
        long: &[BLOCK],
        shape: Shape::WithLifetimes,
        ..C_LIKE
    },
    Language {
        names: "python py pyi python3",
        keywords: "and as assert async await break case class continue def del elif else except finally for from global \
            if import in is lambda match nonlocal not or pass raise return self try while with yield",
        long: &[TRIPLE, ("'''", "'''")],
        ..SCRIPT
    },
    Language {
        names: "javascript js jsx mjs cjs typescript ts tsx mts cts",
        keywords: "abstract as async await break case catch class const continue declare default delete do else enum \
            export extends finally for from function if implements import in instanceof interface keyof let new of \
            private protected public readonly return satisfies static super switch this throw try type typeof var void \
            while yield",
        long: &[BLOCK, ("`", "`")],
        ..C_LIKE
    },
    Language {
        names: "go golang",
        keywords: "break case chan const continue default defer else fallthrough for func go goto if import interface \
            map package range return select struct switch type var",
        long: &[BLOCK, ("`", "`")],
        ..C_LIKE
    },
    Language {
        names: "c h cpp cc cxx hpp c++ objc zig proto",
        keywords: "auto bool break case catch char class const constexpr continue default define delete do double else \
            endif enum extern float for goto if ifdef ifndef include inline int long namespace new operator override \
            private protected public return short signed sizeof static struct switch template this throw try typedef \
            typename union unsigned using virtual void volatile while",
        ..C_LIKE
    },
    Language {
        names: "java cs csharp c# kotlin kt kts scala groovy gradle dart",
        keywords: "abstract as async await base bool boolean break byte case catch char class companion const continue \
            data def default do double else enum extends final finally float for foreach fun if implements import in \
            instanceof int interface internal is long namespace new object out override package private protected \
            public readonly record return sealed static string super suspend switch this throw throws try using val \
            var virtual void when while yield",
        ..C_LIKE
    },
    Language {
        names: "swift",
        keywords: "actor as async await break case catch class continue default defer do else enum extension fileprivate \
            for func guard if import in init internal is let override private protocol public return self some static \
            struct switch throw throws try var where while",
        ..C_LIKE
    },
    Language {
        names: "php",
        keywords: "abstract as break case catch class const continue default echo else elseif enum extends final finally \
            fn for foreach function if implements interface match namespace new private protected public readonly \
            require return static switch throw trait try use while",
        comments: &["//", "#"],
        ..C_LIKE
    },
    Language {
        names: "ruby rb elixir ex exs perl pl",
        keywords: "and begin break case class def defmodule defp do else elsif end ensure fn for if in module my next not \
            or raise require rescue return self sub then unless until use when while yield",
        ..SCRIPT
    },
    Language {
        names: "lua",
        keywords: "and break do else elseif end for function if in local not or repeat return then until while",
        comments: &["--"],
        ..SCRIPT
    },
    Language {
        names: "bash sh shell zsh fish console dockerfile makefile make mk powershell ps1",
        keywords: "case do done elif else esac export fi for function if in local return then until while \
            ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM RUN USER WORKDIR",
        shape: Shape::Shell,
        ..SCRIPT
    },
    Language {
        names: "sql",
        keywords: "add all alter and as asc begin by case commit create default delete desc distinct drop else end exists \
            foreign from group having in index inner insert into is join key left like limit not on or order outer \
            primary references returning select set table then union unique update values when where with",
        comments: &["--"],
        long: &[BLOCK],
        shape: Shape::AnyCase,
        ..C_LIKE
    },
    Language { names: "json jsonc json5 jsonl css scss less", shape: Shape::Data, ..C_LIKE },
    Language { names: "yaml yml toml ini cfg conf env tf hcl", long: &[TRIPLE], shape: Shape::Data, ..SCRIPT },
    Language {
        names: "html htm xml svg vue svelte csproj",
        comments: &[],
        long: &[("<!--", "-->")],
        quotes: "\"",
        shape: Shape::Tags,
        ..C_LIKE
    },
    Language { names: "diff patch", shape: Shape::Diff, ..SCRIPT },
];

/// By a fence's name for it, or a file's.
pub fn named(name: &str) -> Option<&'static Language> {
    let name = name.rsplit(['.', '/']).next()?.to_lowercase();
    LANGUAGES.iter().find(|language| language.names.split(' ').any(|known| known == name))
}
