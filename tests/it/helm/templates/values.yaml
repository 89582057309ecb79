text: Hello, wide World
empty: ""
whole: 3
half: 2.5
million: 1000000
zero: 0
"on": true
"off": false
list: [b, a, 1, null, true, a]
words: [x, "y", zz]
none: []
bare: {}
map: {a: 1, b: {c: two, d: [1, 2], e: {}}, f: false, g: ""}
other: {a: 0, b: {c: "", d: [], e: {h: 1}, i: j}, f: true, g: set, k: [{l: m}, {l: o}]}
lines: "one\n  two \nthree\n"
long: "a long line of text that goes on and on, well past the column at which the writer of YAML starts to fold it"
odd: ["yes", "1.0", "12:30", "", "a: b", "- a", "#a", "null", "0o7", "2001-02-03", " a", "é😀", "a\tb", "<<", "=", "~"]
keys: {a10: 1, a2: 1, B: 1, a: 1, "1": 1, "1a": 1, "1-": 1, _: 1, "a b": 1, "y": 1}
numbers: [1234567.5, 1e21, 1e-7, 0.1, -0.5, 12345678901234567890, 100000000000]
template: "{{ .Values.text }}-{{ .Values.absent }}"
