//! Seeded YAML in every style that kubectl accepts.

const PLAIN: &str = "y Y yes Yes YES yEs n N no NO on On ON off Off true True TRUE tRUE false ~ null Null NULL nil 0 -0 +1 \
    0644 0o644 0O17 -0644 089 0x1F 0X1f -0x1F 0x 0x+1 0b101 0B11 -0b1 0b-1 0b2 1_000 1__0 _1 1_ 0_7 1e3 1E-3 1e 1.0 1.10 -0.0 .5 -.5 +.5 5. \
    .5_0 ._5 . .e1 1e400 1e21 1e18 1.5e300 1e-7 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808 \
    -9223372036854775809 18446744073709551616 123456789012345678901 0xFFFFFFFFFFFFFFFF 0x1p2 inf -inf +infinity NaN = 12:30 \
    2024-01-02 2024-01-02T03:04:05Z 1.2.3 100m 1Gi a#b a:b http://x/y -x --flag=1 a'b a\"b é日本🚀 $(X) a* a&b a! a|b a> a%  << \
    a- a\\n";
const BLOCK_ONLY: [&str; 9] = [
    "a, b",
    "a [b] {c}",
    "a?",
    "?a",
    ":a",
    "a - b",
    "a \"b",
    "x {{ y }}",
    "a\tb",
];
const FLOW_ONLY: [&str; 4] = ["-", "a:", "a -", "it's:"];
const KEYS: &str = "a b c on n 0644 8080 1.5 1e6 0.00001 3.14159265358979 .inf x.y/z é 'q' \"y\" \"<<\" 2024-01-02 -k k:k";
const TAGGED: [&str; 13] = [
    "!!str 1",
    "!!str yes",
    "!!int '7'",
    "!!float 1",
    "!!bool \"on\"",
    "!!null ''",
    "!!binary aGk=",
    "!custom 12",
    "! 12",
    "!<tag:yaml.org,2002:int> '3'",
    "!!timestamp 2024-01-02",
    "!!str ",
    "!!map {}",
];
const DOUBLE: [&str; 20] = [
    "a",
    " ",
    "\t",
    "#",
    ": ",
    "'",
    "\\'",
    "\\\"",
    "\\\\",
    "\\n",
    "\\t",
    "\\x41",
    "\\u00e9",
    "\\U0001F680",
    "\\e\\0",
    "\\_\\N\\L",
    "\\ ",
    "é",
    "[",
    "yes",
];
const SINGLE: [&str; 9] = ["a", " ", "''", "\"", "\\", "# ", "{", "- ", "1"];
const TEXT_LINES: [&str; 12] = [
    "text",
    "",
    "  more",
    "# no comment",
    "k: \"open",
    "- [",
    "it's\\'",
    "a:\tb",
    "\ttab",
    "end  ",
    "---",
    " ",
];

pub struct Generator {
    state: u64,
    anchors: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            state: seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1,
            anchors: 0,
        }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.state ^= self.state << 13;
        self.state ^= self.state >> 7;
        self.state ^= self.state << 17;
        (self.state >> 16) as usize % bound
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    pub fn document(&mut self, name: usize) -> String {
        self.anchors = 0;
        let head = format!("apiVersion: x.test/v1\nkind: Thing\nmetadata: {{name: t{name}}}\n");
        format!(
            "{head}base: &base {{a: 1, m: 2}}\nmore: &more {{m: 3, b: [4]}}\nspec:{}",
            self.block_value(0, 3)
        )
    }

    fn word(&mut self) -> &'static str {
        self.pick(&PLAIN.split_whitespace().collect::<Vec<_>>())
    }

    fn keys(&mut self) -> Vec<&'static str> {
        let mut keys: Vec<_> = KEYS.split(' ').collect();
        (0..=self.below(4))
            .map(|_| keys.swap_remove(self.below(keys.len())))
            .collect()
    }

    fn line_end(&mut self) -> &'static str {
        self.pick(&[
            "\n",
            "\n",
            "\n",
            " \n",
            " # it's [a] \"note\n",
            "\n\n",
            "\n# note: '\n",
        ])
    }

    /// What follows the `key:` or `-` at `column`, to the end of its last line.
    fn block_value(&mut self, column: usize, depth: usize) -> String {
        let inner = column + 1 + self.below(3);
        let pad = " ".repeat(inner);
        match self.below(if depth == 0 { 7 } else { 14 }) {
            0 => self.line_end().into(),
            1 => format!(" {}{}", self.pick(&BLOCK_ONLY), self.line_end()),
            2 => format!(
                " {}\n{}{pad}{}\n",
                self.word(),
                self.pick(&["", "\n"]),
                self.pick(&["b", "\"b", "- b", "[b", "'b \\'"])
            ),
            3 => self.block_scalar(column, inner),
            4 => format!("\n{pad}{}{}", self.flow(inner, 1), self.line_end()),
            5 => format!(" {}{}\n", self.quoted(), self.pick(&["", "#note"])),
            6 | 7 => format!(" {}{}", self.flow(inner, depth), self.line_end()),
            8..=10 => format!("{}{pad}{}", self.line_end(), self.mapping(inner, depth - 1)),
            _ => format!("{}{}", self.line_end(), self.list(inner, depth - 1)),
        }
    }

    fn list(&mut self, column: usize, depth: usize) -> String {
        let item = |this: &mut Self| match this.below(3) {
            0 => format!(" {}", this.mapping(column + 2, depth)),
            _ => this.block_value(column, depth),
        };
        (0..=self.below(3))
            .map(|_| format!("{}-{}", " ".repeat(column), item(self)))
            .collect()
    }

    /// Its first line is not indented.
    fn mapping(&mut self, column: usize, depth: usize) -> String {
        let pad = " ".repeat(column);
        let entry = |this: &mut Self, key| match this.below(12) {
            0 => format!(
                "<<: {}\n",
                this.pick(&["*base", "[*base, *more]", "[*more, *base]", "{a: 9}"])
            ),
            1 => format!("? {key}\n{pad}:{}", this.block_value(column, depth)),
            2 => format!("{key}:\t{}\t\n", this.word()),
            3 if depth > 0 => format!("{key}:\n{}", this.list(column, depth - 1)),
            4 => {
                let value = this.flow(column + 1, 0);
                this.anchors += 1;
                format!("{key}: &a{} [{value} ]\n", this.anchors)
            }
            _ => format!(
                "{key}{}:{}",
                this.pick(&["", "", " "]),
                this.block_value(column, depth)
            ),
        };
        self.keys()
            .into_iter()
            .map(|key| entry(self, key))
            .collect::<Vec<_>>()
            .join(&pad)
    }

    fn block_scalar(&mut self, column: usize, inner: usize) -> String {
        let explicit = if self.below(3) == 0 {
            (inner - column).to_string()
        } else {
            String::new()
        };
        let (style, chomp) = (self.pick(&["|", ">"]), self.pick(&["", "-", "+"]));
        let mut text = format!(
            " {style}{explicit}{chomp}{}",
            self.pick(&["\n", "\n\n", " # note\n", "#note\n"])
        );
        for index in 0..self.below(5) {
            let line = if index == 0 && explicit.is_empty() {
                "first"
            } else {
                self.pick(&TEXT_LINES)
            };
            text += &format!(
                "{}{line}{}",
                " ".repeat(inner),
                self.pick(&["\n", "\n", "\n\n"])
            );
        }
        text
    }

    fn quoted(&mut self) -> String {
        let (quote, parts) = if self.below(2) == 0 {
            ("\"", &DOUBLE[..])
        } else {
            ("'", &SINGLE[..])
        };
        let breaks = [
            "\n",
            "\n ",
            "\n\n",
            "\n\t",
            "\n         ",
            "\\\n",
            "\\\n  ",
            "\n \t\n",
        ];
        let part = |this: &mut Self| {
            if this.below(4) == 0 {
                this.pick(&breaks)
            } else {
                this.pick(parts)
            }
        };
        format!(
            "{quote}{}{quote}",
            (0..self.below(6)).map(|_| part(self)).collect::<String>()
        )
    }

    fn gap(&mut self) -> &'static str {
        self.pick(&[
            "",
            "",
            " ",
            " ",
            "\n",
            "\n  ",
            "\n\t",
            "\t",
            " # ] note\n",
            "#note\n",
            "\n          ",
        ])
    }

    fn flow(&mut self, column: usize, depth: usize) -> String {
        let entry = |this: &mut Self| match this.below(10) {
            0 => this.pick(&FLOW_ONLY).into(),
            1 => format!("two\n{}lines", " ".repeat(this.below(column + 1))),
            _ => format!(
                "{}{}",
                this.flow(column, depth - 1),
                this.pick(&["", "", " ", "\n"])
            ),
        };
        match self.below(if depth == 0 { 6 } else { 12 }) {
            0 => self.quoted(),
            1 => self.pick(&TAGGED).into(),
            2 if self.anchors > 0 => format!("*a{}", 1 + self.below(self.anchors)),
            2..=5 => self.word().into(),
            6..=8 => {
                let item = |this: &mut Self| {
                    format!(
                        "{}{}{}",
                        this.gap(),
                        this.pick(&["", "", "", "k: "]),
                        entry(this)
                    )
                };
                let items: Vec<_> = (0..self.below(4)).map(|_| item(self)).collect();
                format!("[{}]", items.join(","))
            }
            _ => {
                let pair = |this: &mut Self, key| match this.below(8) {
                    0 => format!("{}{key}{}", this.gap(), this.pick(&["", ": "])),
                    _ => format!("{}{key}: {}{}", this.gap(), this.gap(), entry(this)),
                };
                let pairs: Vec<_> = self.keys().into_iter().map(|key| pair(self, key)).collect();
                format!("{{{}{}}}", pairs.join(","), self.pick(&["", ",", ",\n"]))
            }
        }
    }
}
