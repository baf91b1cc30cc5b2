//! Each language's kinds of node that define, call or import.

use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    None,
    Defines(&'static str, When),
    Calls,
    Imports,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum When {
    Always,
    /// Otherwise it only names the type.
    WithBody,
    OutsideFunctions,
    /// A variable or a field counts if it holds a function, or stands at the top.
    FunctionOrTop,
    HoldsFunction,
}

pub struct Language {
    pub name: &'static str,
    endings: &'static str,
    grammar: fn() -> tree_sitter::Language,
    /// `node=kind`, with a last mark for a condition: `{` a body, `^` outside functions, `?` and `!` a function as value.
    definitions: &'static str,
    calls: &'static str,
    imports: &'static str,
    /// By the ids of the kinds of node.
    roles: OnceLock<Vec<Role>>,
}

const fn language(
    name: &'static str,
    endings: &'static str,
    grammar: fn() -> tree_sitter::Language,
    [definitions, calls, imports]: [&'static str; 3],
) -> Language {
    Language { name, endings, grammar, definitions, calls, imports, roles: OnceLock::new() }
}

const SCRIPT: [&str; 3] = [
    "function_declaration=function generator_function_declaration=function function_signature=function class_declaration=class \
     abstract_class_declaration=class method_definition=method abstract_method_signature=method method_signature=method \
     interface_declaration=interface type_alias_declaration=type enum_declaration=enum internal_module=namespace \
     variable_declarator=constant? public_field_definition=method! field_definition=method! pair=method! \
     assignment_expression=function!",
    "call_expression new_expression",
    "import_statement export_statement",
];
const C_FAMILY: [&str; 3] = [
    "function_definition=function struct_specifier=struct{ union_specifier=union{ enum_specifier=enum{ class_specifier=class{ \
     type_definition=type alias_declaration=type namespace_definition=namespace preproc_def=macro preproc_function_def=macro",
    "call_expression new_expression",
    "preproc_include",
];

static LANGUAGES: [Language; 13] = [
    language(
        "Rust",
        "rs",
        || tree_sitter_rust::LANGUAGE.into(),
        [
            "function_item=function function_signature_item=function struct_item=struct enum_item=enum union_item=union \
         trait_item=trait impl_item=impl type_item=type mod_item=module{ const_item=constant^ static_item=constant^ \
         macro_definition=macro",
            "call_expression macro_invocation",
            "use_declaration",
        ],
    ),
    language(
        "Python",
        "py pyi",
        || tree_sitter_python::LANGUAGE.into(),
        [
            "function_definition=function class_definition=class assignment=constant?",
            "call",
            "import_statement import_from_statement",
        ],
    ),
    language("JavaScript", "js jsx mjs cjs", || tree_sitter_javascript::LANGUAGE.into(), SCRIPT),
    language("TypeScript", "ts mts cts", || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), SCRIPT),
    language("TypeScript", "tsx", || tree_sitter_typescript::LANGUAGE_TSX.into(), SCRIPT),
    language(
        "Go",
        "go",
        || tree_sitter_go::LANGUAGE.into(),
        [
            "function_declaration=function method_declaration=method method_elem=method type_spec=type type_alias=type \
         const_spec=constant^ var_spec=variable^",
            "call_expression",
            "import_spec",
        ],
    ),
    language(
        "Java",
        "java",
        || tree_sitter_java::LANGUAGE.into(),
        [
            "class_declaration=class interface_declaration=interface enum_declaration=enum record_declaration=record \
         annotation_type_declaration=interface method_declaration=method constructor_declaration=constructor",
            "method_invocation object_creation_expression",
            "import_declaration",
        ],
    ),
    language(
        "Kotlin",
        "kt kts",
        || tree_sitter_kotlin_ng::LANGUAGE.into(),
        [
            "class_declaration=class object_declaration=object function_declaration=function type_alias=type \
         variable_declaration=property^",
            "call_expression",
            "import",
        ],
    ),
    language(
        "C#",
        "cs",
        || tree_sitter_c_sharp::LANGUAGE.into(),
        [
            "class_declaration=class interface_declaration=interface struct_declaration=struct enum_declaration=enum \
         record_declaration=record delegate_declaration=delegate method_declaration=method local_function_statement=function \
         constructor_declaration=constructor property_declaration=property",
            "invocation_expression object_creation_expression",
            "using_directive",
        ],
    ),
    language("C", "c", || tree_sitter_c::LANGUAGE.into(), C_FAMILY),
    // A header may be in either language, and this grammar reads both.
    language("C++", "h cc cpp cxx hh hpp hxx", || tree_sitter_cpp::LANGUAGE.into(), C_FAMILY),
    language(
        "Swift",
        "swift",
        || tree_sitter_swift::LANGUAGE.into(),
        [
            "class_declaration=class protocol_declaration=protocol function_declaration=function \
         protocol_function_declaration=function init_declaration=constructor typealias_declaration=type \
         property_declaration=property^",
            "call_expression",
            "import_declaration",
        ],
    ),
    language(
        "Ruby",
        "rb rake gemspec",
        || tree_sitter_ruby::LANGUAGE.into(),
        ["class=class module=module method=method singleton_method=method assignment=constant^", "call", ""],
    ),
];
static PHP: Language = language(
    "PHP",
    "php",
    || tree_sitter_php::LANGUAGE_PHP.into(),
    [
        "class_declaration=class interface_declaration=interface trait_declaration=trait enum_declaration=enum \
     function_definition=function method_declaration=method const_element=constant",
        "function_call_expression member_call_expression nullsafe_member_call_expression scoped_call_expression \
     object_creation_expression",
        "namespace_use_declaration require_expression require_once_expression include_expression include_once_expression",
    ],
);

impl Language {
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, ending) = path.rsplit_once('.')?;
        LANGUAGES
            .iter()
            .chain([&PHP])
            .find(|language| language.endings.split(' ').any(|known| known.eq_ignore_ascii_case(ending)))
    }

    pub(crate) fn grammar(&self) -> tree_sitter::Language {
        (self.grammar)()
    }

    pub(crate) fn roles(&self) -> &[Role] {
        self.roles.get_or_init(|| {
            let grammar = self.grammar();
            let role = |id| {
                grammar
                    .node_kind_for_id(id)
                    .filter(|_| grammar.node_kind_is_named(id))
                    .map_or(Role::None, |node| self.role(node))
            };
            (0..grammar.node_kind_count() as u16).map(role).collect()
        })
    }

    fn role(&self, node: &str) -> Role {
        let is_in = |list: &str| list.split(' ').any(|listed| listed == node);
        let defined = self.definitions.split(' ').find_map(|rule| rule.strip_prefix(node)?.strip_prefix('='));
        let marks = [
            ('{', When::WithBody),
            ('^', When::OutsideFunctions),
            ('?', When::FunctionOrTop),
            ('!', When::HoldsFunction),
        ];
        match defined {
            Some(kind) => {
                let conditional =
                    marks.iter().find_map(|(mark, when)| Some(Role::Defines(kind.strip_suffix(*mark)?, *when)));
                conditional.unwrap_or(Role::Defines(kind, When::Always))
            }
            None if is_in(self.calls) => Role::Calls,
            None if is_in(self.imports) => Role::Imports,
            None => Role::None,
        }
    }
}
