package jinja

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// A jsonWriter writes as Python's json.dumps does.
type jsonWriter struct {
	*builder
	asciiOnly, sortKeys bool
	indented            bool
	indent              text
	comma, colon        text
}

// toJSON is transformers' filter, which unlike Jinja's leaves markup and the order of keys alone.
func toJSON(value any, a arguments) any {
	w := jsonWriter{builder: a.builder(), comma: literal(", "), colon: literal(": ")}
	w.asciiOnly = a.flag(0, "ensure_ascii")
	w.sortKeys = a.flag(3, "sort_keys")
	if indent := a.optional(1, "indent", nil); indent != nil {
		w.indented, w.indent, w.comma = true, a.indentation(indent), literal(",")
	}
	if separators := a.optional(2, "separators", nil); separators != nil {
		pair := a.elements(separators)
		w.comma, w.colon = as[text](itemAt(pair, 0)), as[text](itemAt(pair, 1))
	}
	w.value(value, 0)
	return w.text()
}

// indentation reads an argument that is a string or a number of spaces.
func (m *machine) indentation(width any) text {
	if t, ok := width.(text); ok {
		return t
	}
	return m.repeat(literal(" "), integer(width))
}

var jsonSpellings = map[string]string{
	"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity", "-inf": "-Infinity",
}

func (w *jsonWriter) scalar(value any) text {
	if _, ok := toFloat(value); !ok && value != nil {
		panic(failf("%s cannot be written as JSON", typeName(value)))
	}
	t := w.m.repr(value)
	if spelling, ok := jsonSpellings[t.s]; ok {
		return literal(spelling)
	}
	return t
}

func (w *jsonWriter) value(value any, level int) {
	w.m.enter()
	defer w.m.leave()
	switch value := value.(type) {
	case text:
		w.quoted(value)
	case *list:
		w.container("[]", value.items, level, func(item any) { w.value(item, level+1) })
	case *dict:
		keys := value.keys
		if w.sortKeys {
			keys = w.m.sorted(value, false, func(key any) any { return key }).items
		}
		w.container("{}", keys, level, func(key any) {
			name, ok := key.(text)
			if !ok {
				name = w.scalar(key)
			}
			w.quoted(name)
			w.write(w.colon)
			item, _ := w.m.get(value, key)
			w.value(item, level+1)
		})
	default:
		w.write(w.scalar(value))
	}
}

func (w *jsonWriter) container(brackets string, items []any, level int, writeItem func(any)) {
	w.writeString(brackets[:1])
	for i, item := range items {
		if i > 0 {
			w.write(w.comma)
		}
		w.newLine(level + 1)
		writeItem(item)
	}
	if len(items) > 0 {
		w.newLine(level)
	}
	w.writeString(brackets[1:])
}

func (w *jsonWriter) newLine(level int) {
	if w.indented {
		w.writeString("\n")
		w.write(w.m.repeat(w.indent, int64(level)))
	}
}

func (w *jsonWriter) quoted(t text) {
	const special, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`
	w.writeString(`"`)
	w.writeMapped(t, func(r rune) string {
		if i := strings.IndexRune(special, r); i >= 0 {
			return `\` + escapes[i:i+1]
		}
		if r >= ' ' && (r < unicode.MaxASCII || !w.asciiOnly) {
			return string(r)
		}
		var escaped strings.Builder
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	})
	w.writeString(`"`)
}

// fromJSON is not among transformers' filters, but templates in GGUF files use it. All its strings are data.
func fromJSON(value any, a arguments) any { return a.parseJSON(as[text](value).s) }

func (m *machine) parseJSON(source string) any {
	m.allocate(int64(len(source)), itemBytes)
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	return m.readJSON(decoder)
}

func (m *machine) readJSON(decoder *json.Decoder) any {
	m.enter()
	defer m.leave()
	next := func() json.Token {
		token, err := decoder.Token()
		if err != nil {
			panic(failf("from_json: %v", err))
		}
		return token
	}
	switch token := next().(type) {
	case string:
		return data(token)
	case json.Number:
		if i, err := token.Int64(); err == nil {
			return i
		}
		f, _ := token.Float64() // one that is too large is infinite, as in Python
		return f
	case json.Delim:
		l, d := m.list(), m.dict()
		for decoder.More() {
			if token == '[' {
				m.push(l, m.readJSON(decoder))
			} else {
				m.put(d, m.readJSON(decoder), m.readJSON(decoder))
			}
		}
		if next() == json.Delim(']') {
			return l
		}
		return d
	default:
		return token
	}
}
